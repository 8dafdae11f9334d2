#include "compiler/lower/cpu/check_vectors.h"

#include "compiler/plan/cpu/simd_plan.h"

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
    if (!wantsVectors(loop)) return;
    const Obstacle obstacle = planSimd(function, loop, bits).obstacle;
    if (!obstacle) return;
    reviseVerdicts(work.remarks, loop.results[0].name(), obstacle);
    loop.loopKind = LoopKind::Serial;
    loop.unroll = 0;
  });
}

}  // namespace ndk::middle
