#include "compiler/plan/cpu/schedule.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace ndk::middle {
namespace {

using namespace ir;

/// A line for each of `range`, in an order that is the same in every run.
std::string sortedLines(const auto& range, const auto& describe) {
  std::vector<std::string> lines;
  for (const auto& each : range) lines.push_back("  " + describe(each) + '\n');
  std::ranges::sort(lines);
  return fmt::format("{}", fmt::join(lines, ""));
}

std::string printLoop(const std::pair<const Expr, CpuSchedule::Loop>& entry) {
  const auto& [induction, loop] = entry;
  return fmt::format("loop {} {}={}", induction.name(), loop.isVector ? "vectors" : "unroll",
                     loop.unroll);
}

}  // namespace

std::string printSchedule(const CpuSchedule& schedule) {
  constexpr std::array kKinds{"plain", "transposing", "blocked", "counting"};
  std::string text = fmt::format("schedule {} columns={} vectors={}",
                                 kKinds[static_cast<std::size_t>(schedule.kind)], schedule.columns,
                                 schedule.vectors);
  if (schedule.obstacle) text += " obstacle=" + printRecord(*schedule.obstacle);
  if (schedule.unroll > 0) text += fmt::format(" unroll={}", schedule.unroll);
  if (schedule.reusedResults > 0) text += fmt::format(" reused-results={}", schedule.reusedResults);
  if (schedule.peelsEdges) text += " peels-edges";
  if (schedule.buffersRows) text += " buffers-rows";
  if (schedule.prefetches) text += " prefetches";
  text += '\n';
  if (schedule.rowAxis)
    text += fmt::format("  along {} rows={} jammed={}\n", schedule.rowAxis.name(), schedule.rows,
                        schedule.jammedRows);
  if (schedule.blockedLoop)
    text += fmt::format("  loop {} depth={}\n", schedule.blockedLoop.name(), schedule.depth);
  return text + sortedLines(schedule.loops, printLoop) +
         sortedLines(schedule.packed, [](Expr load) { return "panel " + load.name(); }) +
         sortedLines(schedule.nonTemporal,
                     [](const auto& store) { return "non-temporal " + store.name; });
}

}  // namespace ndk::middle
