#include "compiler/transform/carry_elements.h"

#include "compiler/analysis/axes.h"
#include "compiler/analysis/loops.h"
#include "compiler/transform/expand_updates.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/updates.h"

namespace ndk::middle {
namespace {

using namespace ir;
using Accesses = std::vector<const Stmt*>;

/// As many as a user's operator can have.
constexpr std::size_t kMostFixedElements = 16;

/// The order of a usual recursive filter.
constexpr int kMostEarlierElements = 8;

/// Whether the present iteration has stored its element.
enum class Stored : std::uint8_t { No, Maybe, Yes };

/// Rewrites one loop for one array.
class Carrier {
 public:
  Carrier(Workspace& work, const Stage& stage, Stmt& loop, ArrayId array)
      : work_(work), axes_(stage.axes), loop_(loop), array_(array), changing_(changingIn(loop)) {}

  bool run() {
    const Accesses accesses = accessesTo(loop_.body, array_);
    const auto isPlain = [](const Stmt* access) {
      return access->kind == StmtKind::Load || access->kind == StmtKind::Store ||
             isOwnUpdate(*access);
    };
    const auto isUpdate = [](const Stmt* access) { return access->kind == StmtKind::Accumulate; };
    if (!std::ranges::all_of(accesses, isPlain) || std::ranges::all_of(accesses, isUpdate))
      return false;
    const auto moves = [&](const Stmt* access) { return mentionsAny(access->indices, changing_); };
    return std::ranges::any_of(accesses, moves) ? carryPrevious(accesses) : carryFixed(accesses);
  }

  Block before, after;

 private:
  Expr exists(const std::vector<Expr>& indices, const std::vector<Dimension>& axes) {
    Expr all = work_.context.boolean(true);
    for (std::size_t dim = 0; dim < indices.size(); ++dim) {
      const Expr extent = work_[array_].shape[dim];
      if (!isAlwaysInside(work_, axes, indices[dim], extent))
        all = all & isInside(indices[dim], extent);
    }
    return all;
  }

  Expr newVariable(Block& out) {
    const Expr variable = work_.context.mutableVariable(work_[array_].name, work_[array_].type);
    out.push_back(makeLet(variable, work_.context.integer(0, variable.type())));
    return variable;
  }

  /// The proof that an element exists may rest on the loop's running, or on a condition in it.
  Expr startFrom(const Element& element) {
    const Expr variable = newVariable(before);
    Block fetch;
    fetch.push_back(makeAssign(variable, load(work_, fetch, element)));
    before.push_back(makeIf(exists(element.indices, axes_), std::move(fetch)));
    return variable;
  }

  void expandUpdates(Block& body) {
    expandStmts(body, [&](Stmt stmt, Block& out) {
      if (stmt.kind == StmtKind::Accumulate && stmt.array == array_)
        return expandOwnUpdate(work_, stmt, out);
      out.push_back(std::move(stmt));
    });
  }

  void redirect(Stmt& access, Expr variable) {
    if (access.site != SiteId::None) work_.remark({Remark::CarriedElement, access.site});
    access = access.isWrite() ? makeAssign(variable, access.operands[0])
                              : makeLet(access.results[0], variable);
  }

  bool carryFixed(const Accesses& accesses) {
    std::vector<Stmt> distinct;
    for (const Stmt* access : accesses) {
      if (std::ranges::count(distinct, access->indices, &Stmt::indices) != 0) continue;
      const auto isApart = [&](const Stmt& other) {
        return areApart(work_, *access, other, changing_);
      };
      if (distinct.size() == kMostFixedElements || !std::ranges::all_of(distinct, isApart))
        return false;
      distinct.push_back(*access);
    }
    expandUpdates(loop_.body);
    for (const Stmt& access : distinct) {
      const Expr variable = startFrom(elementOf(access));
      bool isWritten = false;
      forEachStmt(loop_.body, [&](Stmt& stmt) {
        if (!stmt.isAccess() || stmt.array != array_ || stmt.indices != access.indices) return;
        isWritten |= stmt.isWrite();
        redirect(stmt, variable);
      });
      if (isWritten)
        after.push_back(
            makeIf(exists(access.indices, axes_), {makeStore(elementOf(access), variable)}));
    }
    return true;
  }

  std::vector<Expr> ownAt(Expr iteration) {
    std::vector<Expr> indices;
    for (const Expr index : own_.indices)
      indices.push_back(
          work_.algebra.canonical(substitute(index, {{loop_.results[0], iteration}})));
    return indices;
  }

  /// Each iteration may store one element, a new one, and nothing else in the array.
  bool carryPrevious(const Accesses& accesses) {
    const Expr induction = loop_.results[0];
    own_ = **std::ranges::find_if(accesses, &Stmt::isWrite);
    const ExprSet declared = declaredIn(loop_.body);
    if (mentionsAny(own_.indices, declared) || !areSeparate(work_, {&own_}, induction, declared))
      return false;
    for (int age = kMostEarlierElements; age > 0; --age) {
      const std::vector<Expr> indices = ownAt(induction - age);
      const auto isIt = [&](const Stmt* access) { return access->indices == indices; };
      if (!earlier_.empty() || std::ranges::any_of(accesses, isIt))
        earlier_.insert(earlier_.begin(), indices);
    }
    const auto isKnown = [&](const Stmt* access) {
      return access->indices == own_.indices ||
             (!access->isWrite() && areApart(work_, *access, own_, {}));
    };
    if (earlier_.empty() || !std::ranges::all_of(accesses, isKnown)) return false;
    Block body = loop_.body;
    expandUpdates(body);
    const bool alwaysStores = follow(body, Stored::No) == Stored::Yes && canSinkStores_;
    if (!alwaysStores && !storeOldValueFirst(body)) return false;

    std::vector<Expr> carried;
    for (int age = 1; age <= std::ssize(earlier_); ++age)
      carried.push_back(startFrom({array_, ownAt(loop_.operands[0] - age), own_.site}));
    loop_.body.clear();
    const Expr current =
        readsEarlierLate_ || carried.size() > 1 ? newVariable(loop_.body) : carried[0];
    forEachStmt(body, [&](Stmt& stmt) {
      if (!stmt.isAccess() || stmt.array != array_) return;
      const auto earlier = std::ranges::find(earlier_, stmt.indices);
      if (earlier != earlier_.end()) return redirect(stmt, carried[earlier - earlier_.begin()]);
      if (stmt.isWrite() || loadsOfStored_.contains(&stmt)) redirect(stmt, current);
    });
    append(loop_.body, std::move(body));
    for (std::size_t age = carried.size(); age-- > 0 && current != carried[0];)
      loop_.body.push_back(makeAssign(carried[age], age > 0 ? carried[age - 1] : current));
    loop_.body.push_back(makeStore(elementOf(own_), carried[0]));
    return true;
  }

  /// An iteration that may store nothing might as well store what its element holds, if it has one.
  bool storeOldValueFirst(Block& body) {
    if (!loop_.operands[1].isLaunchInvariant() || !loop_.operands[2].is(1) ||
        loop_.operands[0].integer().value_or(-1) < 0)
      return false;
    std::vector<Dimension> axes = axes_;
    axes.push_back({loop_.results[0], loop_.operands[1]});
    if (!exists(own_.indices, axes).is(1)) return false;
    Block whole;
    whole.push_back(makeStore(elementOf(own_), load(work_, whole, elementOf(own_))));
    append(whole, std::move(body));
    body = std::move(whole);
    loadsOfStored_.clear();
    follow(body, Stored::No);
    return true;
  }

  Stored follow(const Block& block, Stored stored) {
    for (const Stmt& stmt : block) {
      if (stmt.kind == StmtKind::If) {
        const Stored then = follow(stmt.body, stored);
        stored = then == follow(stmt.otherwise, stored) ? then : Stored::Maybe;
      } else if (!stmt.body.empty()) {
        if (stored == Stored::No && arraysWritten(stmt.body).contains(array_))
          stored = Stored::Maybe;
        follow(stmt.body, stored);
      } else if (stmt.isAccess() && stmt.array == array_) {
        stored = stmt.isWrite() ? Stored::Yes : stored;
        readsEarlierLate_ |=
            std::ranges::count(earlier_, stmt.indices) != 0 && stored != Stored::No;
        canSinkStores_ &= stmt.indices != own_.indices || stored != Stored::Maybe;
        if (stmt.indices == own_.indices && stored == Stored::Yes) loadsOfStored_.insert(&stmt);
      }
    }
    return stored;
  }

  Workspace& work_;
  const std::vector<Dimension>& axes_;
  Stmt& loop_;
  ArrayId array_;
  ExprSet changing_;
  Stmt own_;                                ///< A write of the iteration's own element.
  std::vector<std::vector<Expr>> earlier_;  ///< Its indices in the iterations before, latest first.
  std::set<const Stmt*> loadsOfStored_;
  bool readsEarlierLate_ = false;  ///< After the own element may have been stored.
  bool canSinkStores_ = true;
};

/// Outer loops go first, so that a nest of loops gets one variable. Returns whether any changed.
bool carryIn(Workspace& work, const Stage& stage, const std::set<ArrayId>& divided, Block& block) {
  bool changed = false;
  Block out;
  for (Stmt& stmt : block) {
    Block after;
    const bool runsToEnd = stmt.kind == StmtKind::For && !leavesEarly(stmt);
    for (const ArrayId array : runsToEnd ? arraysWritten(stmt.body) : std::set<ArrayId>()) {
      Carrier carrier(work, stage, stmt, array);
      if (!divided.contains(array) || !carrier.run()) continue;
      append(out, std::move(carrier.before));
      append(after, std::move(carrier.after));
      changed = true;
    }
    changed |= carryIn(work, stage, divided, stmt.body);
    changed |= carryIn(work, stage, divided, stmt.otherwise);
    out.push_back(std::move(stmt));
    append(out, std::move(after));
  }
  block = std::move(out);
  return changed;
}

}  // namespace

void carryElements(Workspace& work, Stage& stage) {
  std::set<ArrayId> divided;
  for (const ArrayId array :
       contains(stage.body, StmtKind::For) ? arraysWritten(stage.body) : std::set<ArrayId>()) {
    if (work[array].isOutput && isDividedAmongItems(work, stage, array)) divided.insert(array);
  }
  if (!divided.empty() && carryIn(work, stage, divided, stage.body)) simplify(work, stage.body);
}

}  // namespace ndk::middle
