#include "compiler/analysis/safety/bounds.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/analysis/safety/launch_check.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/queries.h"

namespace ndk::safety {
namespace {

using ir::Expr;
using Kind = BoundsAnswer::Kind;

bool hasLeaf(Expr expr, ir::Op op) {
  return ir::anyNode(expr, [&](Expr node) { return node.op() == op; });
}

/// True if a scalar input can switch the access off, or make the arithmetic around it wrap.
bool restsOnScalar(const Access& access, const BoundsAnswer& found) {
  if (hasLeaf(found.proviso, ir::Op::Scalar)) return true;
  return std::ranges::any_of(access.region->path(), [](const Region* region) {
    return region->condition && hasLeaf(region->condition, ir::Op::Scalar);
  });
}

/// Without conditions or steps, the solver proves next to nothing that intervals do not.
bool isPlainNest(const Access& access) {
  return std::ranges::all_of(access.region->path(), [](const Region* region) {
    return region->loop && region->loop->step && region->loop->step.is(1);
  });
}

/// True if the index is a value that was read, plus something: a gather or a scatter.
bool isUnboundedDatum(Model& model, const BoundsQuestion& question) {
  const Expr top = Prover(model.proverAt(*question.access.region)).congruent(question.index).top();
  const auto counts = [&](const Region* region) { return region->loop->index == top; };
  return top && top.op() == ir::Op::Variable && isSigned(top.type()) && sizeOf(top.type()) >= 4 &&
         std::ranges::none_of(question.access.region->path(), counts);
}

BoundsAnswer answerByIntervals(Model& model, const BoundsQuestion& question) {
  Prover prover(model.proverAt(*question.access.region));
  const Polynomial index = prover.congruent(question.index);
  if (!prover.proves(index) || !prover.proves(prover.value(question.extent) - 1 - index)) return {};
  return {Kind::AlwaysInside, prover.proviso()};
}

BoundsAnswer answer(Model& model, const BoundsQuestion& question) {
  BoundsAnswer proof = answerByIntervals(model, question);
  if (proof.kind == Kind::AlwaysInside) return proof;
  if (isPlainNest(question.access) && isUnboundedDatum(model, question)) return {};
  BoundsAnswer corners = answerByCorners(model, question);
  if (corners.kind == Kind::AlwaysInside) return corners;
  BoundsAnswer solved = answerBySolver(model, question, !corners.holds);
  if (!corners.holds || solved.kind == Kind::AlwaysInside) return solved;
  if (solved.alwaysFails() && !corners.alwaysFails()) {
    corners.kind = solved.kind;
    corners.proviso = corners.proviso & solved.proviso;
  }
  return corners;
}

/// A size expression under which the index is inside, whether or not the access runs; or null.
Expr sufficientCondition(Model& model, const BoundsQuestion& question) {
  Prover prover(model.proverAt(*question.access.region), Rigour::Hopeful);
  const Polynomial index = prover.congruent(question.index);
  const Expr notLow = prover.sufficient(index);
  if (!notLow) return {};
  const Expr notHigh = prover.sufficient(prover.value(question.extent) - 1 - index);
  return both(both(notLow, notHigh), prover.proviso());
}

class Settler {
 public:
  Settler(Model& strict, Model& lenient, const SourceFile& file, Facts& facts,
          Diagnostics& diagnostics)
      : strict_(strict),
        lenient_(lenient),
        kernel_(strict.kernel()),
        file_(file),
        facts_(facts),
        diagnostics_(diagnostics) {}

  void settle(const Access& access) {
    const ir::Array& array = kernel_[access.array()];
    auto& indices = facts_.sites.at(static_cast<std::size_t>(access.stmt->site)).indices;
    const ir::Modes modes = kernel_.modesOf(*access.stmt);
    const bool isUnchecked = array.unchecked && kernel_[access.stmt->site].callee < 0;
    for (std::size_t dim = 0; dim < access.indices.size(); ++dim) {
      const BoundsQuestion question{access, access.indices[dim], array.shape[dim]};
      const ir::Boundary mode = modes[dim];
      IndexFacts index = mode == ir::Boundary::None ? settlePlain(question, dim)
                                                    : settleRemapped(question, dim, mode);
      if (index.settlement == Settlement::InKernel && isUnchecked) {
        index = {Settlement::Unchecked, {}, index.reason};
      }
      indices.push_back(std::move(index));
    }
  }

 private:
  IndexFacts settlePlain(const BoundsQuestion& question, std::size_t dim) {
    BoundsAnswer found = answer(strict_, question);
    if (found.kind == Kind::Unknown) found = answer(lenient_, question);
    if (found.alwaysFails() && !restsOnScalar(question.access, found)) {
      report(question, dim, found.kind);
      return {};
    }
    if (found.kind != Kind::AlwaysInside && !found.holds) {
      const Expr safeWhen = sufficientCondition(lenient_, question);
      if (isTrue(safeWhen)) return {Settlement::Proved};
      for (const BoundsAnswer& probe : probeEnds(strict_.host(), question)) {
        addLaunchCheck(question.access, probe);
      }
      return {Settlement::InKernel, safeWhen, whyUnsettled(question)};
    }
    if (found.holds) addLaunchCheck(question.access, found);
    if (!found.proviso.is(1)) {
      return {Settlement::InKernel, found.proviso, "its arithmetic could overflow"};
    }
    return {found.kind == Kind::AlwaysInside ? Settlement::Proved : Settlement::AtLaunch};
  }

  IndexFacts settleRemapped(const BoundsQuestion& question, std::size_t dim, ir::Boundary mode) {
    if (answerByIntervals(strict_, question).kind == Kind::AlwaysInside ||
        (!isPlainNest(question.access) &&
         answerBySolver(strict_, question, false).kind == Kind::AlwaysInside)) {
      return {Settlement::Proved};
    }
    if (mode == ir::Boundary::Constant) return {Settlement::Remapped};
    // The dim is not empty exactly if 0 is an index of it.
    const Expr zero = kernel_.context->integer(0);
    IndexFacts facts = settlePlain({question.access, zero, question.extent}, dim);
    if (facts.settlement != Settlement::InKernel) return {Settlement::Remapped};
    return {Settlement::InKernel, strict_.host().asInKernel(lt(zero, question.extent)),
            "the dim could be empty"};
  }

  void addLaunchCheck(const Access& access, const BoundsAnswer& found) {
    LaunchCheck check{access.stmt->site, access.array(), ~found.proviso | found.holds};
    if (check.holds.is(1) || !checked_.insert(check.holds).second) return;
    for (const Expr index : access.indices) {
      const Expr value = strict_.host().asInKernel(index, found.witness);
      // An index that depends on data is not known before launch, and is not the one that fails.
      check.index.push_back(value ? value : kernel_.context->integer(0));
    }
    for (const Region* region : access.region->path()) {
      const Expr axis = region->loop ? region->loop->index : Expr();
      if (!axis || !found.witness.contains(axis) || !ir::mentionsAny(access.indices, {axis}))
        continue;
      if (const Expr value = strict_.host().asInKernel(axis, found.witness))
        check.item.emplace_back(axis, value);
    }
    facts_.launchChecks.push_back(std::move(check));
  }

  std::string whyUnsettled(const BoundsQuestion& question) {
    const auto path = question.access.region->path();
    const auto isData = [&](Expr node) {
      return node.op() == ir::Op::Variable && std::ranges::none_of(path, [&](const Region* region) {
               return region->loop && lenient_.inductionOf(*region).variable == node;
             });
    };
    if (ir::anyNode(question.index, isData)) return "it depends on data";
    const auto dependsOnData = [&](const Region* region) {
      if (!region->loop) return ir::anyNode(region->condition, isData);
      const Loop& loop = *region->loop;
      if (!loop.index) return loop.mayStopEarly || !lenient_.inductionOf(*region).variable;
      return loop.mayStopEarly || ir::anyNode(loop.begin, isData) || ir::anyNode(loop.end, isData);
    };
    if (std::ranges::any_of(path, dependsOnData)) return "data decide which items reach it";
    return "its range could not be worked out";
  }

  void report(const BoundsQuestion& question, std::size_t dim, Kind kind) {
    const ir::Array& array = kernel_[question.access.array()];
    const SourceRange range = kernel_[question.access.stmt->site].range;
    const std::string size = ir::print(kernel_, question.extent);
    const std::string where = kind == Kind::TooLow    ? "goes below 0"
                              : kind == Kind::TooHigh ? fmt::format("is not always below {}", size)
                                                      : fmt::format("leaves 0:{}", size);
    const std::string index =
        array.shape.size() == 1 ? "its index" : fmt::format("its index for dim {}", dim);
    Diagnostic& error = diagnostics_.error("out-of-bounds", range,
                                           fmt::format("`{}` is out of range at every size: {} {}",
                                                       file_.textOf(range), index, where));
    error.note(array.declaration, fmt::format("`{}` is declared here", array.name));
    const bool takesMode = array.space != ir::Space::Constant && !question.access.stmt->isWrite() &&
                           !kernel_[question.access.stmt->site].modes;
    error.hint(takesMode ? fmt::format("narrow the range, guard the access with `if`, or give `{}` "
                                       "a boundary mode such as `@nearest`",
                                       array.name)
                         : "narrow the range, or guard the access with `if`");
  }

  Model& strict_;
  Model& lenient_;
  const ir::Kernel& kernel_;
  const SourceFile& file_;
  Facts& facts_;
  Diagnostics& diagnostics_;
  ir::ExprSet checked_;
};

}  // namespace

void settleBounds(Model& strict, Model& lenient, const SourceFile& file, Facts& facts,
                  Diagnostics& diagnostics) {
  Settler settler(strict, lenient, file, facts, diagnostics);
  for (const Access& access : strict.accesses().all) settler.settle(access);
}

}  // namespace ndk::safety
