#include "compiler/plan/gpu/schedule.h"

#include <fmt/format.h>

namespace ndk::middle {

using namespace ir;

namespace {

std::string printGroup(const ReductionGroup& group) {
  if (group.loops.empty()) return {};
  std::string text = fmt::format("  group lanes={} innermost={}\n", group.lanes, group.isInnermost);
  for (const SharedLoop& loop : group.loops) {
    text += fmt::format(
        "    loop {} root={} sums={} adjacent={} unroll={} in-registers={} masked={} peeled={}{}\n",
        loop.induction.name(), loop.root.name(), loop.sums.size(), loop.adjacent, loop.unroll,
        loop.packetsInRegisters, loop.maskedPackets, static_cast<bool>(loop.peel),
        loop.isScan ? " scan" : "");
  }
  for (const auto& [type, rows] : group.exchangeRows)
    text += fmt::format("    exchange {} rows={}\n", nameOf(type), rows);
  return text;
}

std::string printCache(const CachedReads& cache) {
  std::string text = fmt::format("  cache across={}", cache.across);
  if (cache.induction)
    text += fmt::format(" loop={} depth={} unroll={}", cache.induction.name(), cache.depth,
                        cache.unroll);
  text += '\n';
  for (const CachedLoad& load : cache.loads)
    text += fmt::format("    load {} axis={} padding={}\n", load.result.name(), load.axis,
                        load.padding);
  return text;
}

}  // namespace

int GpuSchedule::threads() const {
  int count = group.lanes;
  for (const AxisTile& tile : tiles) count *= tile.threads;
  return count;
}

Type exchangedType(Type type) {
  if (!isFloat(type) && !isSigned(type)) return type;
  const int bytes = sizeOf(type);
  return bytes == 1   ? Type::UInt8
         : bytes == 2 ? Type::UInt16
         : bytes == 4 ? Type::UInt32
                      : Type::UInt64;
}

std::string printSchedule(const GpuSchedule& schedule) {
  std::string text = fmt::format("schedule threads={} shared-bytes={} resident-blocks={}\n",
                                 schedule.threads(), schedule.sharedBytes, schedule.residentBlocks);
  for (const AxisTile& tile : schedule.tiles)
    text += fmt::format("  tile threads={} adjacent={} repeat={}\n", tile.threads, tile.adjacent,
                        tile.repeat);
  text += printGroup(schedule.group);
  for (const Strip& strip : schedule.strips)
    text += fmt::format("  strip {} iterations={}\n", strip.induction.name(), strip.iterations);
  if (schedule.cache) text += printCache(*schedule.cache);
  if (schedule.scansCounter) text += "  scan\n";
  for (const BinSet& bins : schedule.bins)
    text += fmt::format("  bins {} capacity={} copies={} may-drift={}\n", bins.name, bins.capacity,
                        bins.copies, bins.mayDrift);
  return text;
}

LoopsByInduction loopsIn(const Stage& stage) {
  LoopsByInduction loops;
  forEachStmt(stage.body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::For) loops[stmt.results[0]] = &stmt;
  });
  return loops;
}

int tuned(const Workspace& work, const Stage& stage, std::string_view name, int choice) {
  return stage.isMain() ? work.tuned(name, choice) : choice;
}

}  // namespace ndk::middle
