#include "compiler/lower/cpu/check_vectors.h"

#include "compiler/plan/cpu/simd_loop.h"

namespace ndk::middle {
namespace {

using namespace ir;

void reviseVerdicts(std::vector<Remark>& remarks, const Stmt& loop, const Obstacle& obstacle) {
  const std::string& name = loop.results[0].name();
  for (Remark& remark : remarks) {
    if (remark.site != loop.site || remark.subject != name) continue;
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
    const Obstacle obstacle = planSimdLoop(function, loop, bits).obstacle;
    if (!obstacle) return;
    loop.loopKind = LoopKind::Serial;
    loop.unroll = 0;
    reviseVerdicts(work.remarks, loop, obstacle);
  });
}

}  // namespace ndk::middle
