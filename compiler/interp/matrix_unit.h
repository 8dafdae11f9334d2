#pragma once

#include <deque>
#include <functional>
#include <span>

#include "compiler/interp/machine.h"

namespace ndk::interp {

/// The statements of one block that move tiles and multiply them. What the hardware does in the
/// background is seen as an access both when it starts and when it is awaited, so that a missing
/// wait shows as a race or as NaN.
class MatrixUnit {
 public:
  /// Checks an access of some bytes at an `Address`, made by a thread, and says where they lie.
  using Reach =
      std::function<std::byte*(std::uint64_t address, int bytes, ir::StmtKind, int thread)>;

  explicit MatrixUnit(Reach reach) : reach_(std::move(reach)) {}

  void startBlock(std::size_t threads);
  /// `to` is the address of the statement's own element.
  void copy(const Effect& effect, const Thread& values, int thread, std::uint64_t to);
  void awaitCopies(std::size_t pending, int thread);
  /// `rows` has the address that each thread of the warp names.
  void loadMatrix(const Effect& effect, std::span<Thread> warp,
                  std::span<const std::uint64_t> rows);
  /// A `MultiplyMatrix`, a `StartProduct` or an `AwaitProducts`, in warp `number` of the block.
  void multiply(const Effect& effect, std::span<Thread> warp, std::size_t number);

 private:
  struct Copy {
    std::uint64_t to = 0;
    int bytes = 0;
    std::array<std::byte, 16> contents = {};
  };
  struct Copies {
    std::vector<Copy> open;
    std::deque<std::vector<Copy>> groups;
  };
  using Chunks = std::vector<std::uint64_t>;  ///< The addresses of runs of 16 bytes.

  /// `count` rows from `first` on, with all the steps of each side by side.
  std::vector<double> readTile(const Effect& effect, std::size_t side, std::uint64_t tile,
                               int first, int count, Chunks& read);

  Reach reach_;
  std::vector<Copies> copies_;                ///< For each thread.
  std::vector<std::deque<Chunks>> products_;  ///< What those of each warp may still be reading.
};

}  // namespace ndk::interp
