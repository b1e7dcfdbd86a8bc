#pragma once

#include <span>
#include <string>
#include <vector>

#include "cli/views/listing.hpp"

// The lines below a list of runs or groups, which say what it leaves out or guesses.
namespace xrun::cli {

// Names as many of the keys as fit on a line, and at least one.
std::string remark_on_keys(std::string text, const std::vector<std::string>& keys,
                           const Screen& screen);

// This also empties the text if nothing matches.
void remark_on_count(Listing& listing, std::size_t shown, std::size_t total, const char* things);
// A cell for a script, or one that sums up several runs, has no room to mark a mean within a run.
void remark_on_means(Listing& listing, std::span<const results::RunValues> runs,
                     std::span<const results::Column> columns);
void remark_on_notices(Listing& listing, std::span<const results::RunValues> runs);

// Returns for each column which of its values are the best. It says which of these it has guessed,
// and which metrics have no known direction.
std::vector<std::optional<results::Goal>> goals_with_remarks(
    Listing& listing, std::span<const results::Column> columns, const ListRequest& request);

}  // namespace xrun::cli
