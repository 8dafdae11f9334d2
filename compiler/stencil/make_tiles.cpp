#include "compiler/stencil/make_tiles.h"

#include "compiler/stencil/cpu_tile.h"
#include "compiler/stencil/gpu_tile.h"
#include "compiler/support/invariant.h"
#include "compiler/transform/specialise.h"

namespace ndk::middle {

using namespace ir;

void makeTiles(Workspace& work, Program& program) {
  const Kernel& kernel = work.request.kernel;
  const Stmt& loop = kernel.body.back();
  findLayouts(work);
  const Stencil stencil = findStencil(work, kernel, loop);
  invariant(!stencil.obstacle, "a time loop is no longer a stencil");
  const TimeTiling tiling = planTimeTiles(work, kernel, stencil);
  invariant(!tiling.obstacle, "a time loop no longer has tiles");
  Remark remark{.kind = Remark::TimeTiles, .site = loop.site, .count = tiling.steps};
  for (const TileDim& dim : tiling.dims)
    remark.subject += (remark.subject.empty() ? "" : " x ") + std::to_string(dim.size);
  work.remark(std::move(remark));

  const TileFrame frame(work, loop, stencil, tiling);
  Stage stage = (work.isGpu() ? makeGpuTile : makeCpuTile)(work, stencil, tiling, frame);
  stage.body.insert(stage.body.begin(), kernel.body.begin(), kernel.body.end() - 1);
  program = frame.finish(std::move(stage));
}

}  // namespace ndk::middle
