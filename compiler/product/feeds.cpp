#include "compiler/product/feeds.h"

#include "compiler/analysis/dependence.h"
#include "compiler/plan/gpu/hardware.h"
#include "compiler/product/buffers.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// With so many items to share each element, a pass to write it out is a small part of the work.
constexpr int kFewestUsersToPack = 256;
/// A convolution's factor is far larger than its array. It is written out only up to this size.
constexpr int kMostExpandedElements = 1 << 24;
/// Tiles are no shallower, so a loop whose length is a multiple of this can be cut into them.
constexpr int kUsualTileDepth = 16;

bool isOfSide(const Factor& factor, const Stmt& load) {
  return load.kind == StmtKind::Load &&
         std::ranges::any_of(factor.across,
                             [&](const Dimension& dim) { return usesAny(load, {dim.index}); });
}

/// How many elements along `dim` one aligned access of `element` can take.
int alignedWidth(Workspace& work, const Element& element, const Dimension& dim, int most) {
  const Expr offset = work.offsetOf(element.array, element.indices);
  const Expr stride = work.algebra.strideOf(offset, dim.index);
  const Expr start = substitute(offset, {{dim.index, work.integer(0)}});
  int width = stride && stride.is(1) ? most : 1;
  while (width > 1 &&
         !(work.isMultiple(dim.extent, width) && work.isAligned(element.array, start, width)))
    width /= 2;
  return width;
}

Feed directFeed(Workspace& work, const Factor& factor, bool isTransposed, bool hasCopies) {
  const Dimension& dim = isTransposed ? factor.across.back() : factor.along.back();
  const int size = sizeOf(factor.value.type());
  if (const std::optional<Source> source = hasCopies ? sourceOf(work, factor) : std::nullopt) {
    const bool isEven =
        !mentions(source->isPresent, dim.index) &&
        !anyStmt(source->code, [&](const Stmt& stmt) { return usesAny(stmt, {dim.index}); });
    const int width =
        isEven ? alignedWidth(work, source->element, dim, kWidestAccessBytes / size) : 1;
    if (width * size >= kRegisterBytes) return {isTransposed, width, true};
  }
  int width = std::max(kRegisterBytes / size, 1);
  forEachStmt(factor.code, [&](const Stmt& stmt) {
    if (!isOfSide(factor, stmt)) return;
    const int most = kWidestAccessBytes / std::max(size, sizeOf(work[stmt.array].type));
    width = std::max(width, alignedWidth(work, elementOf(stmt), dim, most));
  });
  return {isTransposed, width};
}

bool isWorthPacking(Workspace& work, const Product& product, const Factor& factor) {
  const Expr elements = packedElementsOf(work, product, factor);
  Expr given = work.integer(kMostExpandedElements);
  for (const ArrayId array : arraysLoaded(factor.code)) given = given + work.elementCount(array);
  const Expr uses = work.itemCount(product.axes) * work.itemCount(product.depth);
  return work.assume.prefer(le(elements * kFewestUsersToPack, uses) & le(elements, given));
}

}  // namespace

std::optional<Source> sourceOf(const Workspace& work, const Factor& factor) {
  Expr value = factor.value, isPresent = work.context.boolean(true);
  for (; value.op() == Op::Select && value[2] == work.context.integer(0, value.type());
       value = value[1])
    isPresent = isPresent & value[0];
  Block code = factor.code;
  const auto load = std::ranges::find(code, std::vector{value}, &Stmt::results);
  if (load == code.end() || load->kind != StmtKind::Load ||
      work[load->array].space == Space::Constant || work[load->array].space == Space::Local ||
      std::ranges::any_of(load->indices, &Expr::isMutable))
    return std::nullopt;
  Element element = elementOf(*load);
  code.erase(load);
  if (mentions(isPresent, value) ||
      anyStmt(code, [&](const Stmt& stmt) { return usesAny(stmt, {value}); }))
    return std::nullopt;
  return Source{std::move(code), std::move(element), isPresent};
}

bool runsAlong(Workspace& work, const Factor& factor, const Dimension& dim) {
  Rewriter withoutRemaps([](Expr node) { return node.op() == Op::Remap ? node[0] : node; });
  return anyStmt(factor.code, [&](const Stmt& stmt) {
    if (!isOfSide(factor, stmt)) return false;
    const Expr stride =
        work.algebra.strideOf(withoutRemaps(work.offsetOf(stmt.array, stmt.indices)), dim.index);
    return stride && (stride.is(1) || stride.is(-1));
  });
}

void orderLoops(Workspace& work, Product& product) {
  Dimensions& depth = product.depth;
  if (depth.size() == 1) return;
  const auto meritOf = [&](const Dimension& loop) {
    const auto runs = std::ranges::count_if(
        product.factors, [&](const Factor& f) { return runsAlong(work, f, loop); });
    return (work.isMultiple(loop.extent, kUsualTileDepth) ? std::ssize(product.factors) + 1 : 0) +
           runs;
  };
  const auto best = std::ranges::max_element(depth.rbegin(), depth.rend(), {}, meritOf).base();
  std::rotate(best - 1, best, depth.end());
  for (Factor& factor : product.factors) factor.along = depth;
}

Feed chooseFeed(Workspace& work, const Product& product, const Factor& factor, FeedNeeds needs) {
  const bool isAlong = runsAlong(work, factor, factor.along.back());
  const bool isAcross = !isAlong && runsAlong(work, factor, factor.across.back());
  const Feed direct = directFeed(work, factor, needs.mayTranspose && isAcross, needs.hasCopies);
  const int size = sizeOf(factor.value.type()), widest = kWidestAccessBytes / size;
  const bool isFast = direct.isCopied && (isAlong || isAcross) &&
                      needs.wantsTransposed.value_or(isAcross) == isAcross &&
                      (direct.width == widest || size >= kRegisterBytes);
  const int forced = work.tuned("pack", -1);
  if (forced == 0 || !needs.hasCopies ||
      (forced < 0 && (isFast || !isWorthPacking(work, product, factor))))
    return direct;
  return {needs.wantsTransposed.value_or(!isAlong), widest, true, true};
}

}  // namespace ndk::middle
