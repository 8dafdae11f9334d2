#pragma once

#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>

#include "compiler/ir/kernel.h"

namespace ndk::ir {

/// The entry of `names` for an enumerator.
template <class Enum>
const char* nameIn(const char* const* names, Enum value) {
  return names[static_cast<std::size_t>(value)];
}

const char* nameOfMode(Boundary mode);
std::string literal(Type type, Bits bits);

// clang-format off
/// C's, loosest first.
enum class Precedence : std::uint8_t {
  Select, Or, And, BitOr, BitXor, BitAnd, Equality, Order, Shift, Sum, Product, Prefix, Atom
};
// clang-format on

struct ExprText {
  std::string text;
  Precedence precedence = Precedence::Atom;
};

/// Prints expressions. An operand whose text is over `longest` becomes `$1`, `$2` and so on, which
/// bounds the text of every node however often the DAG shares it.
class ExprPrinter {
 public:
  ExprPrinter(std::span<const Array> arrays, std::span<const std::string> dummies,
              std::size_t longest);

  std::string operator()(Expr expr) { return textOf(expr).text; }

  /// In brackets if it has a colon of its own.
  std::string bound(Expr expr);

  std::string list(std::span<const Expr> exprs);

  std::string arrayName(std::int64_t index) const;

  /// The `$k = ...` that texts have used since the last call.
  std::vector<std::string> takeDefinitions() { return std::exchange(definitions_, {}); }

  /// Definitions last to the end of their block; one that reads a mutable, for one statement.
  std::size_t enterBlock() const { return scoped_.size(); }
  void leaveBlock(std::size_t mark) { forget(scoped_, mark); }
  void leaveStatement() { forget(mutable_, 0); }

 private:
  void forget(std::vector<Expr>& exprs, std::size_t keep);
  std::string unique(const std::string& name);
  ExprText& textOf(Expr expr);
  std::string operand(Expr expr, Precedence least);
  std::string leaf(Expr expr);
  std::string sizeLeaf(const rt::SizeNode& node) const;
  ExprText infix(Expr expr, const ExprText& symbol);
  ExprText operation(Expr expr);

  std::span<const std::string> dummies_;
  std::size_t longest_;
  std::vector<std::string> arrayNames_;
  std::map<std::string, int> uses_;
  std::unordered_map<Expr, ExprText> texts_;
  std::vector<Expr> scoped_;
  std::vector<Expr> mutable_;
  std::vector<std::string> definitions_;
  int abbreviations_ = 0;
};

}  // namespace ndk::ir
