#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>

#include "base/files.hpp"

namespace xrun::trainer {

// Collectives for the ranks of one machine, through a file that they all map. The file never has
// a name, so nothing is left behind however they end. Each object is for one thread at a time.
class SharedMemory {
 public:
  struct Member {
    int rank;
    int size;
    std::chrono::milliseconds timeout;  // for a peer that lives but does not come
  };
  // Spinning answers sooner, but only pays if every waiting thread has a core to itself.
  enum class Wait { spin_first, sleep };

  // Rank 0 makes the file in `folder`, and throws if there is no room.
  static std::unique_ptr<SharedMemory> create(const std::filesystem::path& folder, Member member);
  // The others join with its invitation(). All must have joined before the first collective.
  static std::unique_ptr<SharedMemory> join(const std::string& invitation, Member member);
  std::string invitation() const;
  ~SharedMemory();

  // Adds in the order of the ranks, so the result is the same on every rank and in every run.
  // `Number` is float or double.
  template <class Number>
  void sum(std::span<Number> numbers, Wait wait);
  // Copies rank 0's bytes to every rank.
  void broadcast(std::span<std::byte> bytes, Wait wait);

 private:
  struct Header;

  SharedMemory(Fd file, Member member);
  std::byte* slot(int index) const;
  void barrier(Wait wait);
  void sleep_while_round_is(std::uint32_t round) const;
  bool is_alive(int rank) const;

  Fd file_;
  Member member_;
  Header* header_;
};

}  // namespace xrun::trainer
