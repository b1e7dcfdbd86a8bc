#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <array>
#include <random>

#include "base/files.hpp"
#include "base/host.hpp"
#include "results/index_file.hpp"
#include "results/run_rows.hpp"
#include "results/search.hpp"

namespace xrun::results {
namespace {

// An index on disk is searched by two threads, and its twin in memory by one.
class LargeSearch : public testing::Test {
 protected:
  LargeSearch() {
    add_runs(*on_disk);
    add_runs(*in_memory);
  }

  // Many runs tie, and the sweeps' ages are not in the order of their numbers.
  static void add_runs(SQLite::Database& db) {
    constexpr int sweeps = 10;
    constexpr int size = runs_worth_two_threads / sweeps;
    constexpr std::array values{"1", "2", "2.5", "3", "null", "true", R"("NaN")", R"("text")"};
    std::seed_seq seed{1};
    std::mt19937 chance(seed);
    SQLite::Transaction transaction(db);
    RunRows rows(db, "/");
    for (int sweep = 1; sweep <= sweeps; ++sweep) {
      db.exec(fmt::format(
          "INSERT INTO sweep_rows (number, name, created, runs) VALUES ({0}, 's{0}', {1}, {2})",
          sweep, sweep % 3, size));
      ValueWriter writer(db, sweep);
      for (int index = 0; index < size; ++index) {
        results::Run run;
        run.index = index;
        const char* x = values.at(chance() % values.size());
        run.config = fmt::format(R"({{"x": {}, "y": {}, "s": {}}})", x, chance() % 3000, sweep);
        writer.add(rows.insert(0, sweep, {run}), RunValues(run));
      }
    }
    transaction.commit();
  }

  // Returns the total, and then the numbers of the runs.
  static std::vector<std::int64_t> found(SQLite::Database& db, const Query& query) {
    const Page<RunNumber> page = search_runs(db, read_catalog(db), query);
    std::vector numbers{static_cast<std::int64_t>(page.total)};
    for (const RunNumber& run : page.runs) numbers.push_back(run.number);
    return numbers;
  }

  ScratchDir root;
  Index on_disk = connect_to_index(root.path());
  Index in_memory = index_in_memory();
};

TEST_F(LargeSearch, TwoThreadsFindWhatOneFinds) {
  using Keys = std::vector<std::string>;
  using Range = std::pair<std::size_t, std::size_t>;
  const SQLite::Transaction snapshot(*on_disk);
  for (const char* where : {"", "x>1 and y<2000", "y=7", "s=1", "s=10", "y<0"}) {
    for (const Keys& sort : {Keys{}, Keys{"x"}, Keys{"-y"}, Keys{"-x", "y"}}) {
      for (const auto& [offset, limit] : {Range{0, 20}, Range{0, 0}, Range{990, 30}}) {
        const Query query{.where = where, .sort = sort, .offset = offset, .limit = limit};
        EXPECT_EQ(found(*on_disk, query), found(*in_memory, query))
            << where << " by " << testing::PrintToString(sort) << " from " << offset;
      }
    }
  }
}

TEST_F(LargeSearch, GoesOnWhileAWriterWaitsForIt) {
  constexpr off_t pending_byte = 0x40000000;  // a waiting writer locks it, to keep new readers out
  const Fd writer = open_file(on_disk->getFilename(), O_RDWR);
  const SQLite::Transaction snapshot(*on_disk);
  read_catalog(*on_disk);
  ASSERT_TRUE(try_lock(writer, Lock::exclusive, pending_byte, 1));
  const Query query{.where = "x>1", .sort = {"y"}, .limit = 5};
  EXPECT_EQ(found(*on_disk, query), found(*in_memory, query));
}

}  // namespace
}  // namespace xrun::results
