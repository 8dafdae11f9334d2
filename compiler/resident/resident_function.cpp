#include "compiler/resident/resident_function.h"

#include <cstddef>

#include "compiler/resident/grid_barriers.h"
#include "compiler/resident/merged_function.h"
#include "compiler/variant/host_variables.h"

namespace ndk::middle {
namespace {

using namespace ir;

using rt::StepKind;
using Kind = rt::Word::Kind;

/// Places in the state, in words. The saved variables follow what the runtime knows of.
constexpr int kStoppedAt = offsetof(rt::ResidentState, stoppedAt) / sizeof(std::int64_t);
constexpr int kFirstSaved = sizeof(rt::ResidentState) / sizeof(std::int64_t);

/// A bound on the iterations of all the loops in `steps`; or null if only running them tells.
Expr iterationsOf(Workspace& work, StepRun steps, const HostUses& uses) {
  Expr total = work.integer(0);
  for (const rt::Step& step : steps) {
    if (step.kind != StepKind::Repeat) continue;
    const Expr inner = iterationsOf(work, step.body, uses);
    if (!inner) return {};
    if (!isLoop(work.variant.sizes, step)) {
      total = total + inner;
      continue;
    }
    const Expr count = SizeReader(work)(step.count);
    const auto isChanged = [&](Expr node) {
      return isHostVariable(node) && uses.changes(static_cast<int>(node.sizeLeaf().a));
    };
    if (anyNode(count, isChanged) || count.is(INT64_MAX)) return {};
    total = total + exactProduct(count, inner + 1);
  }
  return total;
}

/// The loops are numbered from 1 in the order of their heads. To go on from the head of one, a
/// launch skips all code while `resume_` has that number, except what leads into that loop.
class Builder {
 public:
  Builder(Workspace& work, const Launches& launches, StepRun steps, const ResidentPlan& plan,
          int variable)
      : work_(work),
        launches_(launches),
        plan_(plan),
        uses_(hostUsesOf(work, steps)),
        barriers_(placeGridBarriers(work, launches, plan.replication, steps)),
        merged_(work, plan.threads),
        sizes_(work, [this](rt::SizeId id) { return leafFor(id); }),
        stateSlot_(static_cast<int>(work.temporaries.size())),
        state_(merged_.arrayFor({Kind::Temporary, stateSlot_}, Type::Int64, "state")),
        blocks_(fromHost(variable + rt::kResidentBlocks)),
        resume_(declare("resume", fromHost(variable + rt::kResidentResumeAt))),
        left_(declare("left", fromHost(variable + rt::kResidentIterations))),
        stoppedAt_(declare("stopped_at", work.integer(0))) {
    forEachStep(steps, [&](const rt::Step& step) { learn(step); });
    if (canFail_) failed_ = declare("failed", work.context.boolean(false));
    for (const int number : uses_.set) variables_[number] = declareSaved("host", fromHost(number));
    for (const int number : uses_.counters)
      variables_[number] = declareSaved("step", work.integer(0));
    addSwappedBuffers(steps);
    for (const auto& [memory, cell] : plan.replication.cells)
      copies_[memory] = merged_.addCopy(memory, cell.type, cell.count);
    for (const Memory& memory : uses_.swapped)
      holders_[memory] = declareSaved("holds", work.integer(memory.second));
  }

  std::pair<Function, std::vector<rt::Word>> run(StepRun steps) {
    Block code = translate(steps), body = std::move(declarations_);
    body.push_back(makeIf(ne(resume_, 0), restore()));
    append(body, copyCells(true));
    body.push_back(makeBarrier());
    body.push_back(makeScope(
        end_, {makeScope(stop_, std::move(code)),
               makeIf(ne(stoppedAt_, 0) | work_.context.boolean(!copies_.empty()), save())}));
    body.push_back(makeIf(isFirstThread(), {makeStore(cell(kStoppedAt), stoppedAt_)}));
    const std::int64_t bytes = (kFirstSaved + std::ssize(saved_)) * 8;
    work_.temporaries.emplace_back(ArrayId::None, work_.integer(bytes));
    auto finished = merged_.finish(std::move(body));
    finished.first.iteration = left_;
    finished.first.residentBlocks = plan_.residentBlocks;
    return finished;
  }

 private:
  void learn(const rt::Step& step) {
    if (step.kind != StepKind::Launch) return;
    const Function& function = launches_.functions[step.function];
    canFail_ |= contains(function.body, StmtKind::Report);
    for (std::size_t k = 0; k < step.words.size(); ++k) {
      if (!isMemory(step.words[k])) continue;
      const Array& array = function[function.arguments[k].array];
      merged_.arrayFor(memoryOf(step.words[k]), array.type, array.name);
    }
  }

  /// One that no launch here uses takes the type of those that it changes places with.
  void addSwappedBuffers(StepRun steps) {
    for (std::size_t round = 0; round < uses_.swapped.size(); ++round) {
      forEachStep(steps, [&](const rt::Step& step) {
        if (step.kind == StepKind::Swap)
          merged_.matchTypes(memoryOf(step.words[0]), memoryOf(step.words[1]));
      });
    }
    for (const Memory& memory : uses_.swapped) {
      if (merged_.arrayFor(memory) == ArrayId::None)
        merged_.arrayFor(memory, Type::Int64, "unused");
    }
  }

  Expr fromHost(int variable) {
    return merged_.valueOf(
        {Kind::Size, work_.sizes.add(hostVariable(work_.context, variable, true))});
  }

  /// The host evaluates whatever the steps do not change.
  Expr leafFor(rt::SizeId id) {
    std::set<int> read;
    addVariablesOf(work_.variant.sizes, id, read);
    if (std::ranges::none_of(read, [&](int number) { return uses_.changes(number); }))
      return merged_.valueOf({Kind::Size, id});
    const rt::SizeNode& node = work_.variant.sizes[id];
    return node.op == rt::SizeOp::Step ? variables_.at(static_cast<int>(node.a)) : Expr();
  }

  Expr declare(std::string name, Expr value) {
    const Expr variable = work_.context.mutableVariable(std::move(name), value.type());
    declarations_.push_back(makeLet(variable, value));
    return variable;
  }

  Expr declareSaved(std::string name, Expr value) {
    return saved_.emplace_back(declare(std::move(name), value));
  }

  Element cell(std::int64_t word) { return {state_, {work_.integer(word)}}; }
  Expr isFirstThread() {
    return eq(work_.context.blockIndex(0), 0) & eq(work_.context.threadIndex(), 0);
  }

  Block translate(StepRun steps) {
    Block out, skipped;
    for (const rt::Step& step : steps) {
      if (loopsIn(step) == 0) {
        add(step, skipped);
        continue;
      }
      if (!skipped.empty()) out.push_back(makeIf(eq(resume_, 0), std::exchange(skipped, {})));
      addResumable(step, out);
    }
    append(out, std::move(skipped));
    return out;
  }

  int loopsIn(const rt::Step& step) const {
    int loops = 0;
    forEachStep({&step, 1}, [&](const rt::Step& inner) {
      loops += isLoop(work_.variant.sizes, inner) ? 1 : 0;
    });
    return loops;
  }

  void add(const rt::Step& step, Block& out) {
    if (barriers_.contains(&step)) waitForGrid(out);
    if (step.kind == StepKind::Launch) return addLaunch(step, out);
    Block code;
    switch (step.kind) {
      case StepKind::Set:
        code.push_back(makeAssign(variables_.at(step.variable), sizes_(step.count)));
        break;
      case StepKind::Fetch: fetch(step, code); break;
      case StepKind::Swap: swap(memoryOf(step.words[0]), memoryOf(step.words[1]), code); break;
      case StepKind::Exit: code.push_back(makeExit(labels_.at(step.variable))); break;
      default:
        const int label = labels_[step.variable] = work_.context.freshLabel();
        code.push_back(makeAssign(variables_.at(step.variable), work_.integer(0)));
        code.push_back(makeIf(ne(sizes_(step.count), 0), {makeScope(label, translate(step.body))}));
    }
    out.push_back(makeIf(ne(sizes_(step.when), 0), std::move(code)));
  }

  /// A failure ends the loop, since its made-up values could keep it going for ever.
  void waitForGrid(Block& out) {
    out.push_back({.kind = StmtKind::GridBarrier, .array = state_});
    if (!canFail_) return;
    const Expr anyFailed = work_.context.variable("any_failed", Type::Bool);
    out.back().operands = {failed_};
    out.back().results = {anyFailed};
    out.push_back(makeIf(anyFailed, {makeAssign(stoppedAt_, work_.integer(0)), makeExit(end_)}));
  }

  /// The barriers of groups are used again by each stage, with groups of another size.
  void addLaunch(const rt::Step& step, Block& out) {
    const Function& function = launches_.functions[step.function];
    const bool waitsForBlock =
        hasOneBlock(work_.variant.sizes, step) || contains(function.body, StmtKind::Barrier);
    const bool hasWaited =
        barriers_.contains(&step) || (!out.empty() && out.back().kind == StmtKind::Barrier);
    if (waitsForBlock && !hasWaited) out.push_back(makeBarrier());
    MergedFunction::Placement placement{convert(work_.context.blockIndex(0), Type::Int64), blocks_,
                                        plan_.groups.at(step.function), failed_};
    const bool isReplicated = plan_.replication.launches.contains(&step);
    if (isReplicated) placement = {work_.integer(0), work_.integer(1), 1, failed_};
    append(out, merged_.embed(step, function, sizes_, placement));
    if (isReplicated) out.push_back(makeBarrier());
  }

  /// A step that only waits may name a cell of any type, and its value has no use.
  void fetch(const rt::Step& step, Block& out) {
    if (!uses_.read.contains(step.variable)) return;
    const Expr value = work_.newIndex("test");
    const ArrayId array = merged_.viewOf(memoryOf(step.words[0]), Type::Int64, "test");
    out.push_back(makeLoad(value, {array, {work_.integer(0)}}));
    out.push_back(makeAssign(variables_.at(step.variable), value));
  }

  void swap(Memory a, Memory b, Block& out) {
    out.push_back(
        {.kind = StmtKind::Swap, .array = merged_.arrayFor(a), .otherArray = merged_.arrayFor(b)});
    const Expr held = define(out, "held", holders_.at(a));
    out.push_back(makeAssign(holders_.at(a), holders_.at(b)));
    out.push_back(makeAssign(holders_.at(b), held));
  }

  /// A loop, or a branch with a loop in it.
  void addResumable(const rt::Step& step, Block& out) {
    const int first = loops_ + 1, last = loops_ + loopsIn(step);
    const int label = labels_[step.variable] = work_.context.freshLabel();
    const Expr counter = variables_.at(step.variable), index = work_.newIndex("step");
    const Expr count = declareSaved("count", work_.integer(0));
    out.push_back(makeIf(eq(resume_, 0), {makeAssign(count, sizes_.countOf(step)),
                                          makeAssign(counter, work_.integer(0))}));
    Block body{makeAssign(counter, index)};
    if (isLoop(work_.variant.sizes, step)) addHead(++loops_, body);
    append(body, translate(step.body));
    Stmt loop = makeFor(index, counter, count, work_.integer(1), std::move(body));
    loop.unroll = 1;
    out.push_back(makeIf(eq(resume_, 0) | (le(first, resume_) & le(resume_, last)),
                         {makeScope(label, {std::move(loop)})}));
  }

  void addHead(int loop, Block& out) {
    out.push_back(makeAssign(resume_, select(eq(resume_, loop), work_.integer(0), resume_)));
    const Stmt stop =
        makeIf(eq(left_, 0), {makeAssign(stoppedAt_, work_.integer(loop)), makeExit(stop_)});
    out.push_back(makeIf(eq(resume_, 0), {stop, makeAssign(left_, left_ - 1)}));
  }

  /// The barrier keeps this from overtaking a block that still restores.
  Block save() {
    Block stores;
    for (int k = 0; k < std::ssize(saved_); ++k)
      stores.push_back(makeStore(cell(kFirstSaved + k), saved_[k]));
    Block out;
    waitForGrid(out);
    out.push_back(makeIf(isFirstThread(), std::move(stores)));
    out.push_back(makeIf(eq(work_.context.blockIndex(0), 0), copyCells(false)));
    return out;
  }

  Block copyCells(bool isInwards) {
    Block out;
    for (const auto& [memory, cell] : plan_.replication.cells) {
      const Expr index = work_.newIndex("k"), value = work_.context.variable("cell", cell.type);
      const Element own{copies_.at(memory), {index}}, common{merged_.arrayFor(memory), {index}};
      out.push_back(makeFor(
          index, convert(work_.context.threadIndex(), Type::Int64), work_.integer(cell.count),
          work_.integer(plan_.threads),
          {makeLoad(value, isInwards ? common : own), makeStore(isInwards ? own : common, value)}));
      out.back().unroll = 1;
    }
    return out;
  }

  /// The arguments are the buffers' first addresses, so the swaps are made again, in their sum.
  Block restore() {
    Block out;
    ExprMap values;
    for (int k = 0; k < std::ssize(saved_); ++k) {
      const Expr value = values[saved_[k]] = work_.newIndex(saved_[k].name());
      out.push_back(makeLoad(value, cell(kFirstSaved + k)));
    }
    for (auto a = holders_.begin(); a != holders_.end(); ++a) {
      for (auto b = std::next(a); b != holders_.end(); ++b) {
        Block exchange;
        swap(a->first, b->first, exchange);
        out.push_back(makeIf(eq(b->second, values.at(a->second)), std::move(exchange)));
      }
    }
    for (const Expr variable : saved_) out.push_back(makeAssign(variable, values.at(variable)));
    return out;
  }

  Workspace& work_;
  const Launches& launches_;
  const ResidentPlan& plan_;
  HostUses uses_;
  std::set<const rt::Step*> barriers_;
  MergedFunction merged_;
  SizeReader sizes_;
  Block declarations_;
  int stateSlot_;
  ArrayId state_;
  Expr blocks_;
  Expr resume_;
  Expr left_;  ///< How many more iterations this launch may make.
  Expr stoppedAt_;
  Expr failed_;
  bool canFail_ = false;
  std::vector<Expr> saved_;           ///< What a launch hands on to the next.
  std::map<int, Expr> variables_;     ///< Those of the host that the steps change.
  std::map<Memory, Expr> holders_;    ///< The buffer whose first address each swapped one now has.
  std::map<Memory, ArrayId> copies_;  ///< Of the cells.
  std::map<int, int> labels_;         ///< Of the scope of each `Repeat`.
  int stop_ = work_.context.freshLabel();
  int end_ = work_.context.freshLabel();
  int loops_ = 0;
};

}  // namespace

rt::Step makeResident(Workspace& work, Launches& launches, StepRun steps, const ResidentPlan& plan,
                      int variable) {
  auto [function, words] = Builder(work, launches, steps, plan, variable).run(steps);
  function.name = work.request.symbolPrefix + "_loop" + std::to_string(launches.functions.size());
  launches.functions.push_back(std::move(function));
  const Expr iterations = iterationsOf(work, steps, hostUsesOf(work, steps));
  return {.kind = StepKind::Resident,
          .function = static_cast<int>(launches.functions.size()) - 1,
          .grid = {work.sizes.add(plan.blocks), rt::kNoSize, rt::kNoSize},
          .threads = plan.threads,
          .work = work.sizes.add(plan.firstSlice),
          .words = std::move(words),
          .count = iterations ? work.sizes.add(iterations) : rt::kNoSize,
          .variable = variable};
}

}  // namespace ndk::middle
