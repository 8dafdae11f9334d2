#pragma once

#include <array>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "compiler/ir/stmt.h"

namespace ndk::interp {

/// Watches the elements of one shared array.
class RaceDetector {
 public:
  RaceDetector() = default;
  explicit RaceDetector(std::int64_t elements) : cells_(static_cast<std::size_t>(elements)) {}

  /// `phase` counts barriers, and goes on counting from one block to the next.
  struct Time {
    std::uint64_t phase = 1;
    std::uint64_t blockStart = 1;
  };

  /// Records an access. Gives what is wrong with it, or null.
  const char* touch(std::int64_t element, ir::StmtKind kind, int thread, Time now);

 private:
  static constexpr std::int16_t kNobody = -1;
  static constexpr std::int16_t kSeveral = -2;

  /// Who has touched an element in the phase of its last access.
  struct Cell {
    std::uint64_t phase = 0;
    std::int16_t reader = kNobody;
    std::int16_t writer = kNobody;
    std::int16_t updater = kNobody;
  };

  std::vector<Cell> cells_;
};

/// Watches global memory from one barrier of a resident grid to the next. Races within one launch
/// of a stage are left alone, since a kernel may allow them.
class GridRaceDetector {
 public:
  struct Access {
    int stage = 0;
    std::int64_t iteration = 0;
    std::int64_t block = 0;
    std::uint64_t blockBarriers = 0;  ///< How many the whole block has passed.
    bool writes = false;

    bool operator==(const Access&) const = default;
  };

  /// Records an access. Gives whether it races with an earlier one.
  bool touch(const void* element, const Access& access);
  void passBarrier() { accesses_.clear(); }

 private:
  std::unordered_map<const void*, std::vector<Access>> accesses_;
};

/// Watches the writes to global memory within one launch, or between two barriers of a grid. Reads
/// are left alone, since an idle thread may repeat those of another.
class WriteRaceDetector {
 public:
  struct Write {
    std::array<std::int64_t, 3> block = {};
    std::size_t thread = 0;
    std::uint64_t phase = 0;  ///< It grows at each barrier of the block.
    bool isAtomic = false;
  };

  /// Records a write that changed the element. Gives whether it races with the one before.
  bool touch(const void* element, const Write& write);
  void passBarrier() { last_.clear(); }

 private:
  std::unordered_map<const void*, Write> last_;
};

}  // namespace ndk::interp
