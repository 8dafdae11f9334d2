#include "compiler/lower/cpu/check_vectors.h"

#include "compiler/plan/cpu/lanes.h"

namespace ndk::middle {
namespace {

using namespace ir;

void reviseVerdicts(std::vector<Remark>& remarks, const std::string& name,
                    const Obstacle& obstacle) {
  for (Remark& remark : remarks) {
    if (remark.subject != name) continue;
    if (remark.kind == Remark::VectorAxis) remark = verdictOnAxis(name, obstacle);
    if (remark.kind == Remark::VectorLoop) remark = verdictOnLoop(remark.site, name, obstacle);
  }
}

}  // namespace

void checkVectors(Workspace& work, Function& function) {
  const int bits = work.request.target.vectorBits;
  forEachStmt(function.body, [&](Stmt& loop) {
    if (bits == 0) loop.loopKind = LoopKind::Serial;
    if (!loop.isVectorLoop()) return;
    const Lanes lanes = planLanes(function, loop, bits);
    loop.unroll = lanes.obstacle ? 0 : lanes.vectors;
    loop.mostLanes = lanes.most;
    if (!lanes.obstacle) return;
    loop.loopKind = LoopKind::Serial;
    reviseVerdicts(work.remarks, loop.results[0].name(), lanes.obstacle);
  });
}

}  // namespace ndk::middle
