#include "compiler/sema/small_matrices.h"

#include "compiler/ir/floats.h"
#include "compiler/sema/arithmetic.h"
#include "compiler/sema/array_expressions.h"
#include "compiler/sema/array_library.h"
#include "compiler/sema/local_arrays.h"

namespace ndk::sema {
namespace {

constexpr std::int64_t kLargestSize = 8;

using Row = std::vector<Expr>;

/// The size of a dim, unless it is unknown or is reported as unfit.
std::optional<int> smallSize(Context& cx, const Node& call, Expr dim) {
  const std::int64_t size = dim.integer().value_or(0);
  if (size >= 1 && size <= kLargestSize) return static_cast<int>(size);
  if (cx.undecided.covers(dim)) return std::nullopt;
  cx.reporter
      .error("not-constant", call.range, "`{}` takes a constant size from 1 to {}",
             call[0].word.text, kLargestSize)
      .hint("`@static(n)` makes a dummy a constant; write a larger factorisation as nests");
  return std::nullopt;
}

/// A square matrix, with any right-hand sides as further columns.
class System {
 public:
  System(Context& cx, const Node& call) : cx_(cx), call_(call) {}

  /// False if the arguments are unknown or do not fit.
  bool read(std::span<const ArrayValue> arguments) {
    const ArrayValue& a = arguments[0];
    if (!hasRank(cx_, call_, a, 2, 2) ||
        !requireEqualSizes(cx_, a.shape[0], a.shape[1], call_.range))
      return false;
    const std::optional<int> size = smallSize(cx_, call_, a.shape[0]);
    if (!size || !findType(arguments)) return false;
    rows_.resize(*size);
    return std::ranges::all_of(arguments, [&](const ArrayValue& part) { return addColumns(part); });
  }

  void addIdentity() {
    for (int i = 0; i < size(); ++i) {
      for (int j = 0; j < size(); ++j) rows_[i].push_back(cx_.exprs.integer(i == j ? 1 : 0, type_));
    }
  }

  /// Makes the matrix upper triangular, and gives its determinant. Columns may move only if
  /// there is no right-hand side.
  Expr eliminate() {
    Expr isOdd = cx_.exprs.boolean(false), hasZeroColumn = isOdd;
    for (int k = 0; k < size(); ++k) {
      if (k + 1 < size() && std::ssize(rows_[k]) == size()) {
        const Expr isZero = deferIfZero(k);
        isOdd = isOdd ^ isZero;
        hasZeroColumn = hasZeroColumn | isZero;
      }
      for (int i = k + 1; i < size(); ++i) isOdd = isOdd ^ raiseIfLarger(k, i);
      const Expr pivot = rows_[k][k], zero = cx_.exprs.integer(0, type_);
      for (int i = k + 1; i < size(); ++i) {
        // Under a pivot of 0 the whole column is 0, and the determinant must be too.
        const Expr factor =
            cx_.out.let("factor", select(eq(pivot, zero), zero, divide(rows_[i][k], pivot)));
        for (std::size_t j = k + 1; j < rows_[i].size(); ++j)
          rows_[i][j] = cx_.out.let("a", rows_[i][j] - factor * rows_[k][j]);
      }
    }
    const Expr product = productOfPivots(hasZeroColumn);
    return select(isOdd, -product, product);
  }

  /// The solutions, a column for each right-hand side; or with `isVector`, the only one.
  ArrayValue substituteBack(bool isVector) {
    std::vector<ArrayValue> result(rows_.size());
    for (int i = size(); i-- > 0;) {
      std::vector<ArrayValue> row;
      for (std::size_t j = rows_.size(); j < rows_[i].size(); ++j) {
        Expr rest = rows_[i][j];
        for (int k = i + 1; k < size(); ++k) rest = rest - rows_[i][k] * rows_[k][j];
        rows_[i][j] = cx_.out.let("x", divide(rest, rows_[i][i]));
        row.push_back(scalarValue({rows_[i][j]}));
      }
      result[i] = isVector ? row[0] : stack(cx_, std::move(row), call_);
    }
    return stack(cx_, std::move(result), call_);
  }

 private:
  int size() const { return static_cast<int>(rows_.size()); }

  bool findType(std::span<const ArrayValue> arguments) {
    Kind kind{Type::Float64, true};
    for (const ArrayValue& argument : arguments) {
      Value element;
      cx_.out.capture(
          [&] { element = argument.at(std::vector(argument.rank(), cx_.exprs.integer(0))); });
      if (!element) return false;
      kind = commonKind(kind, kindOf(element));
    }
    type_ = kind.type;
    return true;
  }

  bool addColumns(const ArrayValue& part) {
    if (!hasRank(cx_, call_, part, 1, 2) ||
        !requireEqualSizes(cx_, cx_.exprs.integer(size()), part.shape[0], call_.range))
      return false;
    const std::optional<int> columns = part.rank() == 1 ? 1 : smallSize(cx_, call_, part.shape[1]);
    for (int i = 0; columns && i < size(); ++i) {
      for (int j = 0; j < *columns; ++j) {
        const std::array indices{cx_.exprs.integer(i), cx_.exprs.integer(j)};
        rows_[i].push_back(
            cx_.out.let("a", as(part.at(std::span(indices).first(part.rank())), type_)));
      }
    }
    return columns.has_value();
  }

  Expr divide(Expr a, Expr b) {
    return applyBinary(syntax::Operator::Divide, {a}, {b}, operationAt(cx_, call_[0].word)).expr;
  }

  /// Exchanges column `k` with the last if what is left of it is 0, and tells whether. A pivot of 0
  /// that came earlier would lose the determinant's derivative.
  Expr deferIfZero(int k) {
    Expr isZero = cx_.exprs.boolean(true);
    for (int i = k; i < size(); ++i) isZero = isZero & eq(rows_[i][k], cx_.exprs.integer(0, type_));
    isZero = cx_.out.let("zero", isZero);
    for (int i = k; i < size(); ++i) exchangeIf(isZero, rows_[i][k], rows_[i].back());
    return isZero;
  }

  /// A last pivot that `isLastZero` comes first, before the others can overflow.
  Expr productOfPivots(Expr isLastZero) {
    if (size() == 0) return cx_.exprs.integer(1, type_);
    std::vector<Expr> pivots(rows_.size());
    for (int k = 0; k < size(); ++k) pivots[k] = rows_[k][k];
    if (size() > 2) exchangeIf(isLastZero, pivots.front(), pivots.back());
    Expr product = pivots[0];
    for (int k = 1; k < size(); ++k) product = cx_.out.let("det", product * pivots[k]);
    return product;
  }

  void exchangeIf(Expr condition, Expr& a, Expr& b) {
    const Expr first = cx_.out.let("a", select(condition, b, a));
    b = cx_.out.let("a", select(condition, a, b));
    a = first;
  }

  /// Exchanges rows `k` and `i` if the latter has the larger entry in column `k`, and tells
  /// whether.
  Expr raiseIfLarger(int k, int i) {
    const auto weight = [](Expr x) {
      return isComplex(x.type()) ? magnitude(realOf(x)) + magnitude(imagOf(x)) : magnitude(x);
    };
    const Expr isLarger = cx_.out.let("larger", lt(weight(rows_[k][k]), weight(rows_[i][k])));
    for (std::size_t j = k; j < rows_[k].size(); ++j)
      exchangeIf(isLarger, rows_[k][j], rows_[i][j]);
    return isLarger;
  }

  Context& cx_;
  const Node& call_;
  Type type_ = Type::Float64;
  std::vector<Row> rows_;
};

}  // namespace

ArrayValue determinant(Context& cx, const Node& call, std::span<const ArrayValue> arguments) {
  System system(cx, call);
  if (!system.read(arguments)) return {};
  const Expr product = system.eliminate();
  const bool isWhole = isIntegral(*elementType(cx, arguments[0]));
  return scalarValue({isWhole ? ir::call(ir::MathFunction::Rint, product) : product});
}

ArrayValue inverse(Context& cx, const Node& call, std::span<const ArrayValue> arguments) {
  System system(cx, call);
  if (!system.read(arguments)) return {};
  system.addIdentity();
  system.eliminate();
  return system.substituteBack(false);
}

ArrayValue solve(Context& cx, const Node& call, std::span<const ArrayValue> arguments) {
  System system(cx, call);
  if (!system.read(arguments)) return {};
  system.eliminate();
  return system.substituteBack(arguments[1].rank() == 1);
}

}  // namespace ndk::sema
