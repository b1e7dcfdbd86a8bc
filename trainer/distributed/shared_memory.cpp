#include "trainer/distributed/shared_memory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstring>
#include <random>
#include <sstream>

#include "xrun/error.hpp"

// The file holds a header, a slot for each rank's sums, and one slot for broadcasts. Anything
// larger than a slot goes through it in pieces.
namespace xrun::trainer {
namespace {

constexpr std::size_t kHeaderBytes = 4096;
constexpr std::size_t kSlotBytes = 1 << 20;
constexpr std::size_t kCacheLine = 64;
// About what sleeping and waking cost. The spin does not yield: on a busy machine that gives away
// a whole time slice, and it keeps two ranks that landed on one core from being parted.
constexpr auto kLongestSpin = std::chrono::microseconds(150);
constexpr timespec kPeerCheckInterval{.tv_nsec = 100'000'000};

std::size_t mapped_bytes(int ranks) { return kHeaderBytes + (ranks + 1) * kSlotBytes; }

}  // namespace

// A header of all zeros, as in a new file, is valid.
struct SharedMemory::Header {
  std::uint64_t token;
  alignas(kCacheLine) std::atomic<int> arrived;
  alignas(kCacheLine) std::atomic<std::uint32_t> round;  // of the barrier; the futex
  std::atomic<int> sleepers;
};

std::unique_ptr<SharedMemory> SharedMemory::create(const std::filesystem::path& folder,
                                                   Member member) {
  auto file = open_file(folder, O_TMPFILE | O_RDWR | O_EXCL);
  // The space is reserved now, because a full file system would cause a SIGBUS later.
  const auto bytes = mapped_bytes(member.size);
  if (const int code = posix_fallocate(file.get(), 0, static_cast<off_t>(bytes))) {
    throw Error(fmt::format("cannot reserve {} KiB in {}: {}", bytes >> 10, folder.string(),
                            std::strerror(code)));
  }
  std::unique_ptr<SharedMemory> memory(new SharedMemory(std::move(file), member));
  std::random_device entropy;
  memory->header_->token = std::uniform_int_distribution<std::uint64_t>()(entropy);
  return memory;
}

std::string SharedMemory::invitation() const {
  return fmt::format("/proc/{}/fd/{} {}", getpid(), file_.get(), header_->token);
}

std::unique_ptr<SharedMemory> SharedMemory::join(const std::string& invitation, Member member) {
  std::string path;
  std::uint64_t token = 0;
  std::istringstream(invitation) >> path >> token;
  auto file = open_file(path, O_RDWR | O_NONBLOCK | O_NOCTTY);
  // In another PID namespace the same path is some other process's file.
  std::uint64_t found = 0;
  if (pread(file.get(), &found, sizeof found, 0) != sizeof found || found != token) {
    throw Error(fmt::format("rank {} cannot see rank 0's memory", member.rank));
  }
  return std::unique_ptr<SharedMemory>(new SharedMemory(std::move(file), member));
}

SharedMemory::SharedMemory(Fd file, Member member) : file_(std::move(file)), member_(member) {
  // A rank holds a lock on the byte of its number, which the kernel drops when the rank dies.
  if (!try_lock(file_, Lock::exclusive, member.rank, 1)) {
    throw Error(fmt::format("two processes claim to be rank {}", member.rank));
  }
  void* address =
      mmap(nullptr, mapped_bytes(member.size), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (address == MAP_FAILED) throw_system_error("map shared memory");
  header_ = static_cast<Header*>(address);
}

SharedMemory::~SharedMemory() { munmap(header_, mapped_bytes(member_.size)); }

// Each rank adds up one share of the numbers. A slot has a cell for each share: in its own cell a
// rank puts the total, and in the others what it contributes. No cell is written while a slower
// rank may still be reading it, so two barriers a piece are enough.
template <class Number>
void SharedMemory::sum(std::span<Number> numbers, Wait wait) {
  const int self = member_.rank;
  const int ranks = member_.size;
  const auto cell_size = kSlotBytes / ranks / kCacheLine * kCacheLine / sizeof(Number);
  const auto cell = [&](int writer, int share) {
    return reinterpret_cast<Number*>(slot(writer)) + share * cell_size;
  };
  while (!numbers.empty()) {
    const auto piece = numbers.first(std::min(numbers.size(), cell_size * ranks));
    numbers = numbers.subspan(piece.size());
    const auto share = [&](int rank) {
      const auto begin = piece.size() * rank / ranks;
      return piece.subspan(begin, piece.size() * (rank + 1) / ranks - begin);
    };

    for (int peer = 0; peer < ranks; ++peer) {
      if (peer != self) std::ranges::copy(share(peer), cell(self, peer));
    }
    barrier(wait);

    const auto own = share(self);
    const auto term = [&](int rank) { return rank == self ? own.data() : cell(rank, self); };
    std::array<Number, 1024> total;  // small enough to stay in the first cache
    for (std::size_t at = 0; at < own.size(); at += total.size()) {
      const auto count = std::min(total.size(), own.size() - at);
      std::copy_n(term(0) + at, count, total.begin());
      for (int rank = 1; rank < ranks; ++rank) {
        const Number* addend = term(rank) + at;
        for (std::size_t i = 0; i < count; ++i) total[i] += addend[i];
      }
      std::copy_n(total.begin(), count, own.data() + at);
      std::copy_n(total.begin(), count, cell(self, self) + at);
    }
    barrier(wait);

    for (int peer = 0; peer < ranks; ++peer) {
      if (peer != self) std::copy_n(cell(peer, peer), share(peer).size(), share(peer).begin());
    }
  }
}

template void SharedMemory::sum(std::span<float>, Wait);
template void SharedMemory::sum(std::span<double>, Wait);

void SharedMemory::broadcast(std::span<std::byte> bytes, Wait wait) {
  while (!bytes.empty()) {
    const auto piece = bytes.first(std::min(bytes.size(), kSlotBytes));
    bytes = bytes.subspan(piece.size());
    if (member_.rank == 0) std::ranges::copy(piece, slot(member_.size));
    barrier(wait);
    if (member_.rank != 0) std::copy_n(slot(member_.size), piece.size(), piece.begin());
    barrier(wait);
  }
}

std::byte* SharedMemory::slot(int index) const {
  return reinterpret_cast<std::byte*>(header_) + kHeaderBytes + index * kSlotBytes;
}

void SharedMemory::barrier(Wait wait) {
  const auto round = header_->round.load();
  if (++header_->arrived == member_.size) {
    header_->arrived = 0;
    ++header_->round;
    if (header_->sleepers > 0) syscall(SYS_futex, &header_->round, FUTEX_WAKE, INT_MAX);
    return;
  }
  if (wait == Wait::spin_first) {
    const auto end = std::chrono::steady_clock::now() + kLongestSpin;
    while (header_->round == round && std::chrono::steady_clock::now() < end) continue;
  }
  if (header_->round == round) sleep_while_round_is(round);
}

void SharedMemory::sleep_while_round_is(std::uint32_t round) const {
  const auto deadline = std::chrono::steady_clock::now() + member_.timeout;
  ++header_->sleepers;
  while (true) {
    syscall(SYS_futex, &header_->round, FUTEX_WAIT, round, &kPeerCheckInterval);
    if (header_->round != round) break;
    for (int peer = 0; peer < member_.size; ++peer) {
      // A peer may have passed its last barrier and exited since the check above.
      if (peer != member_.rank && !is_alive(peer) && header_->round == round) {
        throw Error(fmt::format("rank {} lost its peer: rank {} has ended", member_.rank, peer));
      }
    }
    if (std::chrono::steady_clock::now() > deadline) {
      throw Error(fmt::format("rank {} lost its peer: no answer in {:g} s (trainer.timeout)",
                              member_.rank,
                              std::chrono::duration<double>(member_.timeout).count()));
    }
  }
  --header_->sleepers;
}

bool SharedMemory::is_alive(int rank) const {
  struct flock lock{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = rank, .l_len = 1};
  return fcntl(file_.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

}  // namespace xrun::trainer
