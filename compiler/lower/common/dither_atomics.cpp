#include "compiler/lower/common/dither_atomics.h"

#include <array>
#include <set>
#include <utility>

#include "compiler/analysis/loops.h"
#include "compiler/plan/long_sums.h"
#include "compiler/transform/simplify.h"

namespace ndk::middle {
namespace {

using namespace ir;

/// Of a linear congruential generator. An evenly spread sequence would not do: each choice changes
/// how the next term rounds, so it must not foretell the next choice.
constexpr std::int64_t kMultiplier = 0x2c9277b5;
constexpr std::int64_t kIncrement = 0x9e3779b9;
/// Brings the high bits of a product, which are the well mixed ones, down into the low.
constexpr int kMixingShift = 15;

/// Of a `float32`: the bits of its exponent, and the unit in the last place of 1.
constexpr std::int64_t kExponentBits = 0x7f800000;
constexpr double kEpsilon = 0x1p-23;

Expr magnitude(Expr x) { return math(MathFunction::Abs, std::array{x}); }

class Ditherer {
 public:
  Ditherer(Workspace& work, const std::set<ArrayId>& arrays)
      : work_(work),
        arrays_(arrays),
        random_(work.context.mutableVariable("dither", Type::UInt32)) {}

  bool isDithered(const Stmt& stmt) const {
    return stmt.kind == StmtKind::Atomic && stmt.combine == Combine::Add && stmt.results.empty() &&
           arrays_.contains(stmt.array);
  }

  /// Neighbouring threads, and steps, start at unrelated numbers.
  Stmt seed(Expr worker) const {
    for (const Dimension& step : work_.steps) worker = worker * kMultiplier + step.index;
    Expr bits = convert(worker, Type::UInt32);
    for (int mix = 0; mix < 2; ++mix) {
      bits = bits * kMultiplier;
      bits = bits ^ binary(Op::Shr, bits, work_.context.integer(kMixingShift, Type::UInt32));
    }
    return makeLet(random_, bits);
  }

  /// The corrections are put off as long as they may be, so that no atomic waits for another.
  void run(Block& block) {
    Block out, corrections;
    for (Stmt& stmt : block) {
      if (Stmt* atomic = soleAtomicIn(stmt)) {
        keepOldValue(*atomic, out, corrections);
      } else {
        if (jumpsOut(stmt) || seesSums(stmt)) append(out, std::exchange(corrections, {}));
        run(stmt.body);
        run(stmt.otherwise);
      }
      out.push_back(std::move(stmt));
    }
    append(out, std::move(corrections));
    block = std::move(out);
  }

 private:
  /// True if `stmt` does anything with the sums but add to them, or lets another thread do so.
  bool seesSums(const Stmt& stmt) const {
    return anyStmt(stmt, [&](const Stmt& inner) {
      return inner.kind == StmtKind::Barrier ||
             (arrays_.contains(inner.array) && !isDithered(inner));
    });
  }

  /// The dithered atomic that `stmt` is, or that is all it does under some conditions; or null.
  Stmt* soleAtomicIn(Stmt& stmt) const {
    if (isDithered(stmt)) return &stmt;
    const bool isConditional =
        stmt.kind == StmtKind::If && stmt.body.size() == 1 && stmt.otherwise.empty();
    return isConditional ? soleAtomicIn(stmt.body[0]) : nullptr;
  }

  /// An atomic that is skipped leaves `old` at 0, to which adding loses nothing.
  void keepOldValue(Stmt& atomic, Block& before, Block& corrections) {
    Context& context = work_.context;
    Element element = elementOf(atomic);
    if (element.site != SiteId::None) work_.remark({Remark::Dithered, element.site});
    for (Expr& index : element.indices)
      index = index.isMutable() ? define(before, "at", index) : index;
    const Expr term = define(before, "term", atomic.operands[0]);
    const Expr old = context.mutableVariable("old", Type::Float32);
    const Expr result = context.variable("old", Type::Float32);
    before.push_back(makeLet(old, context.real(0, Type::Float32)));
    atomic = makeGroup(
        context, {makeAtomic(result, element, Combine::Add, {term}), makeAssign(old, result)});
    correct(element, old, term, corrections);
  }

  void correct(const Element& element, Expr old, Expr term, Block& out) {
    const Expr lost = work_.context.mutableVariable("lost", Type::Float32);
    const Expr sum = work_.context.mutableVariable("sum", Type::Float32);
    append(out, {makeLet(sum, old + term), makeLet(lost, term - (sum - old))});
    out.push_back(makeIf(lt(magnitude(term) * real(kTolerableLoss), magnitude(lost)),
                         addUnitByChance(element, sum, lost)));
  }

  /// A correction may itself be lost, since the sum can have doubled by the time that it lands, and
  /// is then tried again. Too few threads reach shared memory for that to matter.
  Block addUnitByChance(const Element& element, Expr sum, Expr lost) {
    Context& context = work_.context;
    const Expr unit =
        bitcast(bitcast(sum, Type::UInt32) & kExponentBits, Type::Float32) * real(kEpsilon);
    const Expr isChosen =
        lt(convert(random_ | 1, Type::Float32) * real(0x1p-32) * unit, magnitude(lost));
    Block out{makeAssign(random_, random_ * kMultiplier + kIncrement)};
    const Expr step = define(out, "step", math(MathFunction::Copysign, std::array{unit, lost}));
    if (work_[element.array].space == Space::Shared) {
      out.push_back(makeIf(isChosen, {makeAtomic({}, element, Combine::Add, {step})}));
      return out;
    }
    const int done = context.freshLabel();
    const Expr before = context.variable("old", Type::Float32);
    append(out,
           {makeIf(~isChosen, {makeExit(done)}), makeAtomic(before, element, Combine::Add, {step}),
            makeAssign(sum, before + step), makeAssign(lost, step - (sum - before))});
    return {makeScope(done, {makeLoop(std::move(out))})};
  }

  Expr real(double value) const { return work_.context.real(value, Type::Float32); }

  Workspace& work_;
  const std::set<ArrayId>& arrays_;
  Expr random_;
};

}  // namespace

void ditherAtomics(Workspace& work, Launch& launch) {
  Block& body = launch.stage.body;
  Ditherer ditherer(work, launch.longAtomicSums);
  if (!anyStmt(body, [&](const Stmt& stmt) { return ditherer.isDithered(stmt); })) return;
  ditherer.run(body);
  body.insert(body.begin(), ditherer.seed(launch.worker));
  simplify(work, body);
}

}  // namespace ndk::middle
