#include "compiler/transform/reshape.h"

#include "compiler/analysis/axes.h"
#include "compiler/transform/jam.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {

using namespace ir;

void mergeAxes(Workspace& work, std::vector<Dimension>& axes, std::size_t outer, Block& body) {
  const Dimension slow = axes[outer], fast = axes[outer + 1];
  const Expr flat = work.newIndex(slow.index.name() + "," + fast.index.name());
  const Expr row = flat / fast.extent;
  substitute(body, {{slow.index, row}, {fast.index, flat - row * fast.extent}});
  axes[outer] = {flat, slow.extent * fast.extent};
  axes.erase(axes.begin() + static_cast<std::ptrdiff_t>(outer) + 1);
}

void mergeAllAxes(Workspace& work, std::vector<Dimension>& axes, Block& body) {
  while (axes.size() > 1) mergeAxes(work, axes, 0, body);
}

void mergeFreeAxes(Workspace& work, std::vector<Dimension>& axes, Block& body) {
  // Decided on the axes as written: a merged pair hides them behind a division.
  std::vector<bool> isFree;
  for (std::size_t k = 0; k + 1 < axes.size(); ++k) {
    isFree.push_back(isFreeToMerge(work, body, axes[k], axes[k + 1]));
  }
  for (std::size_t k = isFree.size(); k-- > 0;) {
    if (isFree[k]) mergeAxes(work, axes, k, body);
  }
}

void dealItems(Workspace& work, Stage& stage, Expr workers) {
  mergeAllAxes(work, stage.axes, stage.body);
  const auto [item, items] = stage.axes[0];
  const Expr worker = work.newIndex("worker"), turn = work.newIndex("turn");
  stage.body.insert(stage.body.begin(), makeLet(item, worker + turn * workers));
  stage.body = {makeFor(turn, work.integer(0), ceilDiv(items - worker, max(workers, 1)),
                        work.integer(1), std::move(stage.body))};
  stage.axes = {{worker, workers}};
  work.remark({Remark::Workers});
}

void absorbAxis(Workspace& work, Stage& stage, std::size_t position) {
  const Dimension axis = stage.axes[position];
  stage.axes.erase(stage.axes.begin() + static_cast<std::ptrdiff_t>(position));
  stage.body = jam(work, stage.body, axis.index, static_cast<int>(*axis.extent.integer()));
  simplify(work, stage.body);
}

}  // namespace ndk::middle
