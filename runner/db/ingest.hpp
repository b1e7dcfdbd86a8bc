#pragma once

#include "job/layout.hpp"

namespace SQLite {
class Database;
}

namespace xrun::runner {

// Brings one sweep's rows up to date with its files, in one transaction.
void ingest_sweep(SQLite::Database& db, const job::SweepDir& dir);

}  // namespace xrun::runner
