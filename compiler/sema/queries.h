#pragma once

#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/syntax/ast.h"

/// Questions about the tree that need no types.
namespace ndk::sema {

using Names = std::unordered_set<std::string_view>;

/// Items by name. Every name is a view of the source, and finds only what its own file sees.
template <class Item>
class ItemTable {
 public:
  explicit ItemTable(const SourceFile& source) : source_(source) {}

  void add(std::string_view name, Item item) { items_.emplace(name, std::move(item)); }
  /// Null if there is none.
  const Item* find(std::string_view name) const {
    const auto found = items_.find(name);
    return found != items_.end() && source_.sees(name, found->first) ? &found->second : nullptr;
  }
  bool contains(std::string_view name) const { return find(name) != nullptr; }
  const auto& all() const { return items_; }

 private:
  const SourceFile& source_;
  std::unordered_map<std::string_view, Item> items_;
};

/// What a source defines that can be called.
struct Callees {
  explicit Callees(const SourceFile& source) : funcs(source), kernels(source) {}

  ItemTable<const syntax::Func*> funcs;
  ItemTable<const syntax::Kernel*> kernels;
  /// The calls of a func's parameter, which may stand for any func.
  std::unordered_set<const syntax::Expr*> indirect;
};

/// True of a scalar parameter whose type is a generic, to which a call may give a function.
bool mayTakeFunction(const syntax::Func& func, const syntax::Variable& parameter);

/// The calls that `func` makes of its parameters.
std::vector<const syntax::Expr*> indirectCallsOf(const syntax::Func& func);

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
/// `a[:][0]` is not `a[:, 0]`. With `Stop`, its base is `a[:]`.
enum class Slices : std::uint8_t { Join, Stop };
Application flatten(const syntax::Expr& expr, Slices slices = Slices::Join);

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
