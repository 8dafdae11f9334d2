#pragma once

#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/syntax/ast.h"

/// Questions about the tree that need no types.
namespace ndk::sema {

using Names = std::unordered_set<std::string_view>;
using Funcs = std::unordered_map<std::string_view, const syntax::Func*>;

/// What a file defines that can be called.
struct Callees {
  Funcs funcs;
  std::unordered_map<std::string_view, const syntax::Kernel*> kernels;
};

bool isInPlace(const syntax::Kernel& kernel, const syntax::Variable& parameter);
/// True of `:` and of a range.
bool isSlice(const syntax::Expr* expr);

bool isName(const syntax::Expr& expr, std::string_view name);
/// True of `a(..)` and `a[..]`.
bool isApplication(const syntax::Expr& expr);

/// `a[i][j]`, `a[i,j]` and `a(i,j)` in one form.
struct Application {
  const syntax::Expr* base = nullptr;
  std::vector<const syntax::Expr*> arguments;
};
Application flatten(const syntax::Expr& expr);

/// Equal but for spacing, parentheses and the spelling of indexing.
bool isSameExpr(const syntax::Expr& a, const syntax::Expr& b);

void collectMentions(const syntax::Expr& expr, Names& names);

/// Every name whose variable or elements may be written. Scopes are ignored, so there may be too
/// many, never too few.
Names writesOf(const syntax::Expr& expr, const Callees& callees);

/// The same for a statement and those inside it, cached for nested loops and repeated calls.
class WriteSets {
 public:
  explicit WriteSets(const Callees& callees) : callees_(callees) {}
  const Names& of(const syntax::Stmt& stmt);

 private:
  const Callees& callees_;
  std::unordered_map<const syntax::Stmt*, Names> sets_;
};

/// True if `stmt` holds a `jump` that no loop or switch inside it catches.
bool jumpsOut(const syntax::Stmt& stmt, syntax::StmtKind jump);
/// False only if control never reaches the end of `stmt`.
bool mayFallThrough(const syntax::Stmt& stmt);
bool containsReturn(const syntax::Stmt& stmt);
inline bool isVoid(const syntax::Func& func) { return func.result.text == "void"; }

}  // namespace ndk::sema
