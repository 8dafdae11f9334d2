#include "compiler/lower/common/outline.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/ir/printer.h"
#include "compiler/lower/common/lower_indices.h"

namespace ndk::middle {
namespace {

using namespace ir;

using Kind = rt::Word::Kind;

/// Collects what a function needs from the host.
class Arguments {
 public:
  explicit Arguments(Workspace& work) : work_(work) {}

  Expr valueOf(Expr expr) {
    if (const auto found = values_.find(expr); found != values_.end()) return found->second;
    const Expr value = expr.op() == Op::Scalar ? scalar(expr) : size(expr);
    return values_[expr] = value;
  }

  void add(Argument argument, int index) {
    arguments.push_back(argument);
    words.push_back({argument.kind, index});
  }

  void addArrays(const Block& body) {
    const std::set<ArrayId> written = arraysWritten(body);
    std::set<ArrayId> used = arraysLoaded(body);
    used.insert(written.begin(), written.end());
    for (const ArrayId id : used) {
      if (work_[id].space != Space::Parameter && work_[id].space != Space::Temporary) continue;
      const rt::Word word = wordFor(work_, id);
      add({word.kind, id, {}, !written.contains(id)}, word.index);
    }
  }

  /// Adds the index of each `Repeat` that `body` uses.
  void addSteps(const Block& body) {
    ExprSet used;
    forEachStmt(body, [&](const Stmt& stmt) {
      forEachUse(stmt, [&](Expr use) { forEachNode(use, used, [](Expr) {}); });
    });
    for (std::size_t depth = 0; depth < work_.steps.size(); ++depth) {
      if (!used.contains(work_.steps[depth].index)) continue;
      const Expr step = work_.context.size(rt::SizeOp::Step, static_cast<int>(depth));
      add({.kind = Kind::Size, .variable = work_.steps[depth].index}, work_.sizes.add(step));
    }
  }

  std::vector<Argument> arguments;
  std::vector<rt::Word> words;
  Block preamble;  ///< Fetches the scalars that may lie on the device.

 private:
  Expr size(Expr expr) {
    const Expr variable =
        work_.newIndex(expr.op() == Op::Size ? print(work_.request.kernel, expr) : "size");
    add({.kind = Kind::Size, .variable = variable}, work_.sizes.add(expr));
    return variable;
  }

  Expr word(Kind kind, Expr scalar) {
    const std::string& name = work_.arrays[static_cast<std::size_t>(scalar.tag())].name;
    const Expr variable = work_.context.variable(name, partOf(scalar.type()));
    add({.kind = kind, .variable = variable}, scalar.tag());
    return variable;
  }

  Expr scalar(Expr expr) {
    Expr value = word(Kind::ScalarReal, expr);
    if (isComplex(expr.type())) value = binary(Op::Complex, value, word(Kind::ScalarImag, expr));
    const Expr onDevice = work_.context.size(rt::SizeOp::OnDevice, expr.tag());
    if (work_.assume.require(eq(onDevice, 0))) return value;
    const auto array = static_cast<ArrayId>(expr.tag());
    const Expr cell = work_.context.mutableVariable(work_[array].name, expr.type());
    Block fetch;
    const Expr fetched = load(work_, fetch, {array, {work_.integer(0)}});
    fetch.push_back(makeAssign(cell, fetched));
    preamble.push_back(makeLet(cell, value));
    preamble.push_back(makeIf(ne(valueOf(onDevice), 0), std::move(fetch)));
    return define(preamble, cell.name(), cell);
  }

  Workspace& work_;
  ExprMap values_;
};

/// A failure is reported through the latch, which also has the lock of `complex128` atomics.
bool needsLatch(const Workspace& work, const Block& body) {
  return anyStmt(body, [&](const Stmt& stmt) {
    return stmt.kind == StmtKind::Report ||
           (stmt.kind == StmtKind::Atomic && work[stmt.array].type == Type::Complex128);
  });
}

/// What these say of a loop is of use only to passes.
void dropLoopMarks(Block& body) {
  forEachStmt(body, [&](Stmt& stmt) {
    if (stmt.loopKind == LoopKind::Parallel) stmt.loopKind = LoopKind::Serial;
    if (stmt.isLoop()) stmt.reorder = false;
  });
}

/// A local that `body` does not allocate may have any size, so it is left empty.
std::vector<Array> arraysFor(Workspace& work, const Block& body) {
  std::vector<Array> arrays = work.arrays;
  for (Array& array : arrays) {
    if (array.space == Space::Local) array.shape = {work.integer(0)};
  }
  forEachStmt(body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Allocate)
      arrays[static_cast<std::size_t>(stmt.array)] = work[stmt.array];
  });
  return arrays;
}

rt::Step stepOf(Workspace& work, const Launch& launch, std::vector<rt::Word> words) {
  const auto optional = [&](Expr expr) { return expr ? work.sizes.add(expr) : rt::kNoSize; };
  return {.when = optional(launch.stage.when),
          .function = static_cast<int>(work.variant.functions.size()),
          .grid = {optional(launch.grid[0]), optional(launch.grid[1]), optional(launch.grid[2])},
          .threads = launch.threads,
          .work = optional(launch.work),
          .words = std::move(words)};
}

}  // namespace

rt::Word wordFor(const Workspace& work, ArrayId array) {
  if (work[array].space == Space::Parameter) return {Kind::Array, static_cast<int>(array)};
  const auto found = std::ranges::find(work.temporaries, array, &std::pair<ArrayId, Expr>::first);
  return {Kind::Temporary, static_cast<int>(found - work.temporaries.begin())};
}

void outline(Workspace& work, Launch& launch) {
  Block code = std::exchange(launch.stage.body, {});
  work.variant.prints |= contains(code, StmtKind::Print);
  dropLoopMarks(code);
  Arguments arguments(work);
  lowerIndices(work, code, [&](Expr expr) { return arguments.valueOf(expr); });
  Block body = std::move(arguments.preamble);
  append(body, std::move(code));
  arguments.addSteps(body);
  arguments.addArrays(body);
  if (needsLatch(work, body)) {
    arguments.add({.kind = Kind::Latch}, 0);
    arguments.add({.kind = Kind::Tag}, 0);
  }

  std::vector<std::string>& names = work.variant.functions;
  const Attributes& attributes = work.attributes;
  Function function{.name = fmt::format("{}_{}", work.request.symbolPrefix, names.size()),
                    .arrays = arraysFor(work, body),
                    .strict = attributes.strict,
                    .fast = attributes.fast,
                    .threads = launch.threads,
                    .residentBlocks = launch.residentBlocks,
                    .task = launch.task,
                    .body = std::move(body)};
  function.arguments = std::move(arguments.arguments);
  launch.step = stepOf(work, launch, std::move(arguments.words));
  for (const ArrayId id : arraysWritten(function.body)) {
    if (work[id].isDynamic) launch.step.count = work.sizes.add(bytesOf(work.context, work[id]));
  }
  names.push_back(function.name);
  launch.function = std::move(function);
}

}  // namespace ndk::middle
