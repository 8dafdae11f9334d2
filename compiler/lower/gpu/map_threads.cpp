#include "compiler/lower/gpu/map_threads.h"

#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Differs for nearly all threads, in its low 32 bits.
Expr threadInGrid(Workspace& work, const ThreadMap& map) {
  constexpr int kOddStride = 1'000'003;  // Any large odd number mixes the three indices.
  Expr block = work.integer(0);
  for (int dim = 3; dim-- > 0;)
    block = block * kOddStride + convert(work.context.blockIndex(dim), Type::Int64);
  return block * kLargestBlock + map.thread();
}

}  // namespace

void mapThreads(Workspace& work, GpuLaunch& launch) {
  launch.worker = threadInGrid(work, launch.map.emplace(work, launch.stage, launch.schedule));
}

}  // namespace ndk::middle
