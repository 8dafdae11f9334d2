#include "compiler/interp/race_detector.h"

#include <algorithm>
#include <utility>

namespace ndk::interp {

const char* RaceDetector::touch(std::int64_t element, ir::StmtKind kind, int thread, Time now) {
  Cell& cell = cells_[static_cast<std::size_t>(element)];
  const bool reads = kind == ir::StmtKind::Load;
  const bool updates = kind == ir::StmtKind::Atomic;
  // Only a store may come first, so an element that this block has touched has been written.
  if (cell.phase < now.blockStart && (reads || updates)) return "a read of unwritten shared memory";
  if (cell.phase != now.phase) cell = {now.phase};

  const auto isOther = [&](std::int16_t who) { return who != kNobody && who != thread; };
  if (isOther(cell.writer) || (!reads && isOther(cell.reader)) ||
      (!updates && isOther(cell.updater))) {
    return "a race in shared memory";
  }
  std::int16_t& who = reads ? cell.reader : updates ? cell.updater : cell.writer;
  who = isOther(who) ? kSeveral : static_cast<std::int16_t>(thread);
  return nullptr;
}

bool GridRaceDetector::touch(const void* element, const Access& access) {
  std::vector<Access>& earlier = accesses_[element];
  if (!earlier.empty() && earlier.back() == access) return false;
  const auto races = [&](const Access& other) {
    const bool isSameLaunch = other.stage == access.stage && other.iteration == access.iteration;
    const bool isOrdered =
        other.block == access.block && other.blockBarriers < access.blockBarriers;
    return (other.writes || access.writes) && !isSameLaunch && !isOrdered;
  };
  if (std::ranges::any_of(earlier, races)) return true;
  // Whatever would race with a block's earlier access races with its later one of the same kind.
  std::erase_if(earlier, [&](const Access& other) {
    return other.block == access.block && other.writes == access.writes &&
           other.blockBarriers < access.blockBarriers;
  });
  earlier.push_back(access);
  return false;
}

bool WriteRaceDetector::touch(const void* element, const Write& write) {
  const Write last = std::exchange(last_.try_emplace(element, write).first->second, write);
  const bool isOrdered =
      last.block == write.block && (last.thread == write.thread || last.phase < write.phase);
  return !isOrdered && !(last.isAtomic && write.isAtomic);
}

}  // namespace ndk::interp
