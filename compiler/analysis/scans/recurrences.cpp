#include "compiler/analysis/scans/recurrences.h"

#include "compiler/analysis/dependence.h"
#include "compiler/analysis/scans/forms.h"

namespace ndk::middle {
namespace {

using namespace ir;
using Kind = Recurrence::Kind;
using Assignment = VariableTrace::Assignment;

/// These bound the time that the analysis takes, and the code that a scan repeats for each level.
constexpr int kMostStatements = 400;
constexpr std::size_t kMostVariables = 24;
constexpr std::size_t kMostLevels = 4;

/// `traced` as an expression that can stand just before `step`, or null.
Expr justBefore(const VariableTrace& trace, const Assignment& step, Expr traced) {
  if (!traced || mentionsAny(traced, step.stale)) return {};
  const Expr placeholder = traced.context().variable("old", step.before.type());
  if (trace.depends(substitute(traced, {{step.before, placeholder}}))) return {};
  return substitute(traced, {{step.before, trace.variable}});
}

/// True if the variable has no say in whether `step` is made, or how often.
bool isUncontrolled(const VariableTrace& trace, const Assignment& step,
                    std::span<const Expr> conditions) {
  const auto isPlain = [&](const Stmt* loop) {
    return loop->kind == StmtKind::For && !mentionsAny(loop->operands, trace.affected);
  };
  return std::ranges::all_of(step.loops, isPlain) &&
         std::ranges::none_of(conditions, [&](Expr condition) { return trace.depends(condition); });
}

/// A choice as the conditions, all of which must hold, and the value that is then taken.
struct Win {
  ExprSet conditions;
  Expr value;
};

void addConjuncts(Expr condition, ExprSet& all) {
  if (condition.op() != Op::And) return void(all.insert(condition));
  for (const Expr operand : condition.operands()) addConjuncts(operand, all);
}

bool isCurrent(const Win& win, const Assignment& step) {
  return std::ranges::none_of(win.conditions,
                              [&](Expr condition) { return mentionsAny(condition, step.stale); });
}

/// `old` is how `step` names the value that its target has otherwise.
Win winOf(const Assignment& step, Expr old) {
  Win win{.value = step.value};
  for (const Expr condition : step.conditions) addConjuncts(condition, win.conditions);
  for (; win.value.op() == Op::Select && win.value[2] == old; win.value = win.value[1])
    addConjuncts(win.value[0], win.conditions);
  return win;
}

class Finder {
 public:
  Finder(const Stmt& loop, std::vector<Expr> carried) : left_(std::move(carried)) {
    for (const Expr variable : left_) traces_.try_emplace(variable, loop, variable);
  }

  /// A search goes first, so that it gets the variables that it keeps.
  std::optional<Levels> run() {
    for (const auto read : {&Finder::asSearch, &Finder::asUser, &Finder::asArithmetic}) {
      for (const Expr variable : std::vector(left_)) {
        if (std::ranges::count(left_, variable) == 0) continue;
        std::optional<Recurrence> found = (this->*read)(traces_.at(variable));
        if (!found) continue;
        for (const Expr member : found->variables) std::erase(left_, member);
        found_.push_back(std::move(*found));
      }
    }
    return left_.empty() ? inLevels() : std::nullopt;
  }

 private:
  std::optional<Recurrence> asSearch(const VariableTrace& trace) {
    const std::vector<Assignment> steps = trace.assignmentsTo(trace.variable);
    if (steps.size() != 1) return {};
    const Assignment& step = steps[0];
    const Win win = winOf(step, step.before);
    std::vector<Expr> tests, others;
    for (const Expr condition : win.conditions)
      (trace.depends(condition) ? tests : others).push_back(condition);
    if (tests.size() != 1 || trace.depends(win.value) || !isUncontrolled(trace, step, others))
      return {};
    const Expr test = tests[0];
    if (test.op() != Op::Lt && test.op() != Op::Le) return {};
    const bool seeksLeast = test[1] == step.before;
    if (test[seeksLeast ? 0 : 1] != win.value || test[seeksLeast ? 1 : 0] != step.before) return {};
    const Expr keeps = justBefore(trace, step, keepsOldValue(trace, step));
    if (!keeps || !isCurrent(win, step)) return {};

    Recurrence search{Kind::Search,
                      {trace.variable},
                      {{keeps}},
                      seeksLeast ? Combine::Min : Combine::Max,
                      test.op() == Op::Le};
    for (const Expr other : left_) {
      const std::vector<Assignment> own = trace.assignmentsTo(other);
      if (other == trace.variable || own.size() != 1 || own[0].loops != step.loops) continue;
      const Win kept = winOf(own[0], other);
      if (kept.conditions == win.conditions && isCurrent(kept, own[0]) &&
          !trace.depends(kept.value))
        search.variables.push_back(other);
    }
    return search;
  }

  /// How one component of a tuple is assigned, in terms that are the same for each.
  struct Component {
    std::vector<std::pair<const Block*, Expr>> shapes;
    std::vector<const Stmt*> applies;
    std::set<std::size_t> positions;
    bool isValid = true;
  };

  /// `traced` with a number for each of its alternatives, which tells how that was made.
  static Expr shapeOf(const VariableTrace& trace, Expr traced, Expr before, Component& component) {
    Context& context = traced.context();
    if (traced == before || !trace.depends(traced))
      return context.integer(traced == before ? 1 : 0);
    if (traced.op() == Op::Select && !trace.depends(traced[0]) && !traced[0].isMutable()) {
      const Expr then = shapeOf(trace, traced[1], before, component);
      return select(traced[0], then, shapeOf(trace, traced[2], before, component));
    }
    const auto found = trace.applications.find(traced);
    component.isValid &=
        found != trace.applications.end() && std::ssize(component.applies) < kMostStatements;
    if (!component.isValid) return context.integer(0);
    const auto& [apply, position, operand] = found->second;
    const std::size_t count = apply->results.size();
    for (const Expr other : std::span(apply->operands).subspan(position < count ? count : 0, count))
      component.isValid &= !trace.depends(other);
    component.applies.push_back(apply);
    component.positions.insert(position);
    return shapeOf(trace, operand, before, component) + 1;
  }

  static Component componentOf(const VariableTrace& trace) {
    Component component;
    for (const Assignment& step : trace.assignmentsTo(trace.variable)) {
      component.isValid &= isUncontrolled(trace, step, step.conditions);
      component.shapes.emplace_back(step.block, shapeOf(trace, step.value, step.before, component));
    }
    component.isValid &= component.positions.size() == 1;
    for (const Stmt* apply : component.applies)
      component.isValid &= apply->userOperator == component.applies[0]->userOperator;
    return component;
  }

  std::optional<Recurrence> asUser(const VariableTrace& trace) {
    const Component first = componentOf(trace);
    if (!first.isValid) return {};
    const std::size_t count = first.applies[0]->results.size();
    Recurrence user{.kind = Kind::User,
                    .variables = std::vector<Expr>(count),
                    .userOperator = first.applies[0]->userOperator,
                    .isOnRight = *first.positions.begin() >= count};
    for (const Expr variable : left_) {
      const Component other = componentOf(traces_.at(variable));
      if (!other.isValid || other.shapes != first.shapes || other.applies != first.applies)
        continue;
      if ((*other.positions.begin() >= count) == user.isOnRight)
        user.variables[*other.positions.begin() % count] = variable;
    }
    if (std::ranges::count(user.variables, Expr()) != 0) return {};
    const VariableTrace& leading = traces_.at(user.variables[0]);
    for (const Assignment& step : leading.assignmentsTo(user.variables[0]))
      user.steps.push_back({keepsOldValue(leading, step)});
    return user;
  }

  std::optional<Recurrence> asArithmetic(const VariableTrace& trace) {
    const std::vector<Assignment> steps = trace.assignmentsTo(trace.variable);
    std::optional<Combine> combine;
    const bool folds = std::ranges::all_of(
        steps, [&](const Assignment& step) { return isFold(trace, step, combine); });
    Recurrence found{.kind = combine ? Kind::Fold : Kind::Last,
                     .variables = {trace.variable},
                     .combine = combine.value_or(Combine::Add)};
    found.isProduct = folds && combine == Combine::Mul && isFloat(trace.variable.type());
    if (!folds || found.isProduct) found.kind = Kind::Linear;
    for (const Assignment& step : steps) {
      const Expr keeps = justBefore(trace, step, keepsOldValue(trace, step));
      const Expr factor =
          found.kind == Kind::Linear ? justBefore(trace, step, factorOf(trace, step)) : Expr();
      if (!keeps || (found.kind == Kind::Linear && !factor) ||
          !isUncontrolled(trace, step, step.conditions))
        return {};
      found.steps.push_back({keeps, factor});
      found.isReadAcrossStep |=
          found.kind == Kind::Fold && found.rounds() && !keeps.is(0) && isReadAcross(trace, step);
    }
    return found;
  }

  static bool isReadAcross(const VariableTrace& trace, const Assignment& step) {
    bool readsOld = false, readsNew = false;
    for (const auto& [stmt, uses] : trace.uses) {
      if (stmt->target == trace.variable) continue;
      for (const Expr use : uses) {
        const Expr named = substitute(use, {{step.value, step.after}});
        readsOld |= mentions(named, step.before);
        readsNew |= mentions(named, step.after);
      }
    }
    return readsOld && readsNew;
  }

  bool dependsOn(const Recurrence& later, const Recurrence& earlier) const {
    return &later != &earlier && std::ranges::any_of(earlier.variables, [&](Expr variable) {
      return mentionsAny(later.variables, traces_.at(variable).affected);
    });
  }

  std::optional<Levels> inLevels() {
    Levels levels;
    while (!found_.empty()) {
      std::vector<Recurrence> ready, waiting;
      for (const Recurrence& one : found_) {
        const bool waits = std::ranges::any_of(
            found_, [&](const Recurrence& other) { return dependsOn(one, other); });
        (waits ? waiting : ready).push_back(one);
      }
      if (ready.empty() || levels.size() == kMostLevels) return std::nullopt;
      levels.push_back(std::move(ready));
      found_ = std::move(waiting);
    }
    return levels;
  }

  std::vector<Expr> left_;  ///< The carried variables that are in no recurrence yet.
  std::unordered_map<Expr, VariableTrace> traces_;
  std::vector<Recurrence> found_;
};

}  // namespace

bool Recurrence::resets() const {
  return std::ranges::any_of(steps, [](const Step& step) { return !step.keeps.is(1); });
}

bool Recurrence::rounds() const {
  const bool computes =
      kind == Kind::Linear || kind == Kind::User || (kind == Kind::Fold && combine == Combine::Add);
  return computes && isFloat(partOf(variables[0].type()));
}

bool Recurrence::needsGuard() const { return kind == Kind::Linear && rounds(); }

std::optional<Levels> recurrencesOf(const Stmt& loop) {
  std::vector<Expr> carried = assignedBy(loop);
  if (carried.empty() || carried.size() > kMostVariables ||
      statementCount(loop.body) > kMostStatements)
    return std::nullopt;
  return Finder(loop, std::move(carried)).run();
}

}  // namespace ndk::middle
