#include "compiler/product/buffers.h"

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/reducers.h"
#include "compiler/transform/array_stages.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

Dimensions batchOf(const Product& product, const Factor& factor) {
  Dimensions batch = product.batch;
  std::erase_if(batch, [&](const Dimension& axis) {
    return !mentions(factor.value, axis.index) &&
           !anyStmt(factor.code, [&](const Stmt& stmt) { return usesAny(stmt, {axis.index}); });
  });
  return batch;
}

}  // namespace

Expr packedElementsOf(Workspace& work, const Product& product, const Factor& factor) {
  return work.itemCount(batchOf(product, factor)) * work.itemCount(factor.across) *
         work.itemCount(factor.along);
}

Stage packFactor(Workspace& work, const Product& product, Factor& factor, bool isTransposed,
                 int unit) {
  Dimensions &outer = isTransposed ? factor.along : factor.across,
             &inner = isTransposed ? factor.across : factor.along;
  const Expr length = work.itemCount(inner);
  const bool isWhole = work.isMultiple(length, unit);
  const Dimension line{work.newIndex(outer[0].index.name()), work.itemCount(outer)};
  const Dimension place{work.newIndex(inner[0].index.name()),
                        isWhole ? length : ceilDiv(length, unit) * unit};
  // A load is safe only if some item makes it.
  Stage stage{.axes = batchOf(product, factor),
              .when = lt(0, work.itemCount(product.axes)),
              .role = Role::PackFactor};
  stage.axes.insert(stage.axes.end(), {line, place});
  const Element element = elementForEachItem(work, stage.axes, "packed", factor.value.type());
  const Expr exists = isWhole ? work.context.boolean(true) : lt(place.index, length);
  stage.body = std::exchange(factor.code, {});
  work.remark({Remark::PackedFactor, stage.body.empty() ? product.site : stage.body.back().site});
  stage.body.push_back(makeStore(
      element, select(exists, factor.value, work.context.integer(0, factor.value.type()))));
  ExprMap indices = digitsOf(outer, line.index);
  indices.merge(
      digitsOf(inner, isWhole ? place.index : remap(Boundary::Nearest, place.index, length)));
  stage.body = freshCopy(work.context, stage.body, indices);
  simplify(work, stage.body);
  factor.value = load(work, factor.code, element);
  outer = {line};
  inner = {place};
  return stage;
}

StoredTotals::StoredTotals(Workspace& work, const Product& product, Dimension chunk,
                           std::array<Expr, 2> extents)
    : work_(work), product_(product), chunk_(chunk) {
  for (std::size_t k = 0; k < product.sums.size(); ++k) {
    buffers_.push_back(
        work.addArray("totals", product.type(), Space::Temporary,
                      {chunk.extent, work.itemCount(product.batch), extents[0], extents[1]}));
  }
}

Element StoredTotals::elementOf(std::size_t sum, Expr row, Expr column) const {
  return {buffers_[sum], {chunk_.index, flatIndexOf(work_, product_.batch), row, column}};
}

Stage StoredTotals::finish(bool isMirrored) const {
  const Expr row = flatIndexOf(work_, product_.sides[kRows]),
             column = flatIndexOf(work_, product_.sides[kColumns]);
  Block body, eachChunk, after;
  for (std::size_t k = 0; k < product_.sums.size(); ++k) {
    const Reducer total{work_.context.mutableVariable("total", product_.type()),
                        product_.sums[k].combine};
    Expr part = load(work_, eachChunk, elementOf(k, row, column));
    if (isMirrored)
      part = select(le(column, row), part, load(work_, eachChunk, elementOf(k, column, row)));
    body.push_back(makeLet(total.variable, total.identity()));
    eachChunk.push_back(total.fold(part));
    after.push_back(makeLet(product_.sums[k].total, total.variable));
  }
  if (chunk_.extent.is(1)) {
    substitute(eachChunk, {{chunk_.index, work_.integer(0)}});
    append(body, std::move(eachChunk));
  } else {
    body.push_back(loopOverItems(chunk_, std::move(eachChunk)));
  }
  append(body, std::move(after));
  append(body, finishedItem(work_, product_));
  Stage stage{
      .axes = product_.axes, .body = freshCopy(work_.context, body), .role = Role::FinishProduct};
  simplify(work_, stage.body);
  return stage;
}

}  // namespace ndk::middle
