#include "compiler/product/matrix_units.h"

#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

bool holdsAll(Type wide, Type narrow) {
  return wide == narrow || narrow == Type::Bool || (isHalf(wide) && sizeOf(narrow) == 1);
}

/// `value` in a narrower `type`; or null unless that always holds it exactly.
Expr narrowed(Expr value, Type type) {
  const Op op = value.op();
  const Expr converted = convert(value, type);
  if (op == Op::Constant) return convert(converted, value.type()) == value ? converted : Expr();
  if (op == Op::Convert) return holdsAll(type, value[0].type()) ? convert(value[0], type) : Expr();
  if (op == Op::Select) {
    const Expr then = narrowed(value[1], type),
               otherwise = then ? narrowed(value[2], type) : Expr();
    return otherwise ? select(value[0], then, otherwise) : Expr();
  }
  const bool changesSign =
      op == Op::Neg || (op == Op::Math && value.function() == MathFunction::Abs);
  const bool picksOperand = op == Op::Min || op == Op::Max || (changesSign && isHalf(type));
  const auto isExact = [&](Expr operand) { return value.depth() < 16 && narrowed(operand, type); };
  return picksOperand && std::ranges::all_of(value.operands(), isExact) ? converted : Expr();
}

/// Narrows every factor to one of `types`, or none.
bool narrowAll(Product& product, std::initializer_list<Type> types) {
  std::vector<Factor> factors = product.factors;
  for (Factor& factor : factors) {
    const auto* type = std::ranges::find_if(
        types, [&](Type each) { return static_cast<bool>(narrowed(factor.value, each)); });
    if (type == types.end()) return false;
    factor.value = narrowed(factor.value, *type);
  }
  product.factors = std::move(factors);
  return true;
}

/// Each part has the leading bits of what the earlier ones leave. Two hold more than TF32 does.
std::vector<Factor> partsOf(const Factor& factor, bool isFast) {
  constexpr int kLostBits = 16;
  Factor part = factor;
  if ((part.value = narrowed(factor.value, Type::BFloat16))) return {part};
  std::vector<Factor> parts;
  Expr rest = factor.value;
  for (int count = isFast || narrowed(factor.value, Type::Float16) ? 2 : 3; count > 0; --count) {
    const Expr bits = bitcast(rest, Type::UInt32);
    const Expr high = binary(Op::Shr, bits, rest.context().integer(kLostBits, Type::UInt32));
    part.value = bitcast(convert(high, Type::UInt16), Type::BFloat16);
    parts.push_back(part);
    rest = rest - bitcast(bits & -(1 << kLostBits), Type::Float32);
  }
  return parts;
}

bool splitFactors(Product& product, bool isFast) {
  const auto isHalfValued = [&](const Factor& factor) {
    return narrowed(factor.value, Type::BFloat16) ||
           (!isFast && narrowed(factor.value, Type::Float16));
  };
  if (product.terms.size() != 1 || std::ranges::none_of(product.factors, isHalfValued))
    return false;
  std::array<std::vector<Factor>, 2> parts;
  for (const Factor& factor : product.factors) parts.at(factor.side) = partsOf(factor, isFast);
  product.factors = parts[kRows];
  product.factors.insert(product.factors.end(), parts[kColumns].begin(), parts[kColumns].end());
  Term term = std::exchange(product.terms, {})[0];
  for (std::size_t row = 0; row < parts[kRows].size(); ++row) {
    for (std::size_t column = parts[kRows].size(); column < product.factors.size(); ++column) {
      term.pair = {row, column};
      product.terms.push_back(term);
    }
  }
  product.needsFinite = product.isSplit = true;
  return true;
}

}  // namespace

int architectureOf(const Workspace& work) {
  const int own = work.request.target.architecture;
  return std::min(work.tuned("architecture", own), own);
}

bool fitToMatrixUnits(Workspace& work, Product& product) {
  if (architectureOf(work) < kFirstWithMatrixUnits || !product.hasOnlyPairs() ||
      work.tuned("matrix_units", 1) == 0)
    return false;
  if (product.type() == Type::Int32)
    return std::ranges::none_of(product.terms, &Term::isNegated) &&
           narrowAll(product, {Type::Int8, Type::UInt8});
  if (product.type() != Type::Float32) return product.type() == Type::Float64;
  return narrowAll(product, {Type::BFloat16}) || narrowAll(product, {Type::Float16}) ||
         splitFactors(product, work.attributes.fast) || work.attributes.fast;
}

}  // namespace ndk::middle
