#include "compiler/lower/gpu/make_grid.h"

#include <fmt/format.h>

#include "compiler/ir/printer.h"

namespace ndk::middle {
namespace {

using namespace ir;

void describeGrid(Workspace& work, const Launch& launch) {
  std::vector<std::string> dims;
  for (const Expr dim : launch.grid) {
    if (!dim) continue;
    const auto value = work.assume.valueInCall(dim);
    dims.push_back(value ? std::to_string(*value) : print(work.request.kernel, dim));
  }
  work.remark({Remark::Grid, SiteId::None, fmt::format("{}", fmt::join(dims, " x "))});
}

}  // namespace

void makeGrid(Workspace& work, GpuLaunch& launch) {
  launch.map->finish(launch);
  launch.map.reset();
  if (launch.stage.isMain()) describeGrid(work, launch);
}

}  // namespace ndk::middle
