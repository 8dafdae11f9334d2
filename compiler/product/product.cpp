#include "compiler/product/product.h"

#include <limits>

#include "compiler/analysis/reducers.h"

namespace ndk::middle {

using namespace ir;

namespace {

bool endsAsZero(const Block& code, Expr variable) {
  const auto last = std::find_if(code.rbegin(), code.rend(), [&](const Stmt& stmt) {
    return declaredIn({stmt}).contains(variable);
  });
  return last != code.rend() && last->kind <= StmtKind::Assign &&
         last->operands[0] == variable.context().integer(0, variable.type());
}

/// False where regrouping may have spoilt a sum: it is not finite, or it is tiny, and a large scale
/// was to lift its terms out of underflow.
Expr isReliable(const Sum& sum) {
  const Type type = sum.total.type();
  Context& context = sum.total.context();
  if (!isFloat(type)) return context.boolean(true);
  const auto size = [](Expr value) { return math(MathFunction::Abs, std::array{value}); };
  const Expr scale = substitute(sum.value, {{sum.total, context.real(1, type)}});
  const Expr tiny = context.real(type == Type::Float32 ? 0x1p-90 : 0x1p-950, type);
  return isFinite(sum.value) &
         (le(size(scale), context.real(0x1p12, type)) | le(tiny, size(sum.total)));
}

void replaceLoop(Workspace& work, const Product& product, Stmt loop, Block& out) {
  Block updates;
  Expr areReliable = work.context.boolean(true);
  for (auto sum = product.sums.begin(); sum != product.sums.end(); ++sum) {
    if (sum->loop != loop.results[0]) continue;
    Expr value = sum->value;
    areReliable = areReliable & isReliable(*sum);
    if (isComplex(sum->variable.type())) {
      value = binary(Op::Complex, value, (++sum)->value);
      areReliable = areReliable & isReliable(*sum);
    }
    const bool isFirst =
        sum->combine == Combine::Add && sum->value == sum->total && endsAsZero(out, sum->variable);
    updates.push_back(isFirst ? makeAssign(sum->variable, value)
                              : makeUpdate(sum->variable, sum->combine, value));
  }
  if (updates.empty()) return out.push_back(std::move(loop));
  if (product.needsFinite) updates = {makeIf(areReliable, std::move(updates), {std::move(loop)})};
  if (!product.when.is(1)) updates = {makeIf(product.when, std::move(updates))};
  append(out, std::move(updates));
}

}  // namespace

bool Product::hasOnlyPairs() const {
  return std::ranges::all_of(terms, [](const Term& term) { return term.pair.has_value(); });
}

Expr isFinite(Expr value) {
  if (!isFloat(value.type())) return value.context().boolean(true);
  return lt(math(MathFunction::Abs, std::array{value}),
            value.context().real(std::numeric_limits<double>::infinity(), value.type()));
}

Block finishedItem(Workspace& work, const Product& product) {
  Block item = product.item;
  expandStmts(item, [&](Stmt stmt, Block& out) {
    if (stmt.kind != StmtKind::For) return out.push_back(std::move(stmt));
    stmt.isOfProduct = false;
    stmt.unroll = 1;
    replaceLoop(work, product, std::move(stmt), out);
  });
  return item;
}

bool isSymmetric(Workspace& work, const Product& product) {
  const auto& [rows, columns] = product.sides;
  if (product.factors.size() != 2 || product.terms.size() != 1 || !product.hasOnlyPairs() ||
      product.isConditional || rows.size() != 1 || columns.size() != 1 ||
      rows[0].extent != columns[0].extent)
    return false;
  const Factor &first = product.factors[0], &second = product.factors[1];
  ExprMap same{{first.across[0].index, second.across[0].index}};
  const auto isSameIndex = [&](Expr a, Expr b) {
    return work.algebra.distance(substitute(a, same), b) == 0;
  };
  const auto isSameLoad = [&](const Stmt& a, const Stmt& b) {
    if (a.kind != StmtKind::Load || b.kind != StmtKind::Load || a.array != b.array) return false;
    same[a.results[0]] = b.results[0];
    return std::ranges::equal(a.indices, b.indices, isSameIndex);
  };
  return std::ranges::equal(first.code, second.code, isSameLoad) &&
         substitute(first.value, same) == second.value;
}

bool ignoresZeros(Workspace& work, const Product& product) {
  const Expr zero = work.context.integer(0, product.type());
  ExprMap zeros;
  for (const Factor& factor : product.factors) zeros[factor.name] = zero;
  return std::ranges::all_of(product.terms, [&](const Term& term) {
    return product.sums[term.sum].combine == Combine::Add &&
           (term.pair || substitute(term.value, zeros) == zero);
  });
}

ExprMap digitsOf(const Dimensions& dims, Expr packet, int width, Expr element) {
  ExprMap digits;
  for (std::size_t k = dims.size(); k-- > 0;) {
    const Expr count = dims[k].extent / width;
    const Expr digit = (k == 0 ? packet : packet % count) * width;
    digits[dims[k].index] = element ? digit + std::exchange(element, {}) : digit;
    packet = packet / count;
    width = 1;
  }
  return digits;
}

Expr flatIndexOf(Workspace& work, const Dimensions& dims) {
  Expr flat = work.integer(0);
  for (const auto& [index, extent] : dims) flat = flat * extent + index;
  return flat;
}

}  // namespace ndk::middle
