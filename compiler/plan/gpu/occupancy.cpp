#include "compiler/plan/gpu/occupancy.h"

#include "compiler/plan/gpu/thresholds.h"

namespace ndk::middle {

ir::Expr workToReach(Workspace& work, Occupancy level) {
  const ir::Expr processors = work.processors();
  switch (level) {
    case Occupancy::OneBlockEach: return processors;
    case Occupancy::Balanced: return processors * kBlocksToBalance;
    case Occupancy::Busy: return processors * kThreadsToKeepBusy;
    case Occupancy::HidesLatency: return processors * kThreadsToHideLatency;
    case Occupancy::Full: break;
  }
  return processors * work.request.target.threadsPerProcessor;
}

}  // namespace ndk::middle
