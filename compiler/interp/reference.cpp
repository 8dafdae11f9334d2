#include <algorithm>
#include <cstdio>
#include <memory>

#include "compiler/interp/effects.h"
#include "compiler/interp/elements.h"
#include "compiler/interp/interp.h"
#include "compiler/interp/running_totals.h"
#include "compiler/ir/local_sums.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/size_builder.h"
#include "compiler/ir/traverse.h"
#include "compiler/ir/user_operators.h"
#include "compiler/support/invariant.h"

namespace ndk::interp {
namespace {

using ir::ArrayId;
using ir::Block;
using ir::Boundary;
using ir::Expr;
using ir::SiteId;
using ir::StmtKind;
using WordKind = rt::Word::Kind;

// The whole call as one block.

/// Runs `body` over `axes`, the first outermost. An empty space takes no time, whatever its shape.
Block nested(std::span<const ir::Axis> axes, Block body) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    ir::Stmt loop = ir::makeFor(axis->index, axis->begin, axis->end, axis->step, std::move(body));
    body = {};
    body.push_back(std::move(loop));
  }
  for (const ir::Axis& axis : axes) {
    const Expr runs = select(lt(0, axis.step), lt(axis.begin, axis.end), lt(axis.end, axis.begin));
    ir::Stmt guard = ir::makeIf(runs, std::move(body));
    body = {};
    body.push_back(std::move(guard));
  }
  return body;
}

Block fill(const ir::Kernel& kernel, ArrayId id) {
  ir::Context& context = *kernel.context;
  const ir::Array& array = kernel[id];
  std::vector<ir::Axis> axes;
  std::vector<Expr> indices;
  for (const Expr extent : array.shape) {
    indices.push_back(context.variable("i", ir::Type::Int64));
    axes.push_back({indices.back(), context.integer(0), extent, context.integer(1)});
  }
  Block body;
  Expr value = array.initial;
  if (array.copyOf != ArrayId::None) {
    value = context.variable("source", kernel[array.copyOf].type);
    body.push_back(ir::makeLoad(value, {array.copyOf, indices}));
  }
  body.push_back(ir::makeStore({id, indices}, convert(value, array.type)));
  return nested(axes, std::move(body));
}

Block wholeCall(const ir::Kernel& kernel, const safety::Facts& facts) {
  Block call;
  for (std::size_t i = 0; i < kernel.arrays.size(); ++i) {
    const ir::Array& array = kernel.arrays[i];
    if (array.initial || array.copyOf != ArrayId::None) {
      ir::append(call, fill(kernel, static_cast<ArrayId>(i)));
    }
  }
  std::vector<ir::Axis> axes;
  for (const int serial : facts.serialOrder) axes.push_back(kernel.axes[serial]);
  for (int i = 0; i < std::ssize(kernel.axes); ++i) {
    if (std::ranges::count(facts.serialOrder, i) == 0) axes.push_back(kernel.axes[i]);
  }
  ir::append(call, nested(axes, kernel.body));
  // A load carries what lies outside its array as an operand, which gives that value a register.
  ir::forEachStmt(call, [&](ir::Stmt& stmt) {
    const Expr outside = stmt.kind == StmtKind::Load ? kernel.modesOf(stmt).outside : Expr();
    if (outside) stmt.operands = {convert(outside, stmt.results[0].type())};
  });
  return call;
}

/// Carries each `float32` sum that a loop makes in a local in `float64`, unless `kernel` is strict.
ir::Kernel withAccurateSums(ir::Kernel kernel) {
  ir::widenLocalSums(*kernel.context, kernel.arrays, kernel.body,
                     [&](const ir::Stmt& loop, const ir::LocalSum& sum) {
                       const ir::Type type = sum.old.type();
                       const bool drifts =
                           sum.combine == ir::Combine::Add && partOf(type) == ir::Type::Float32;
                       const bool widens = drifts && !kernel.attributesAt(loop.site).strict;
                       return widens ? std::optional(doublePrecisionOf(type)) : std::nullopt;
                     });
  return kernel;
}

/// True if an accumulation goes through `RunningTotals`. An item's own `float32` product does not,
/// since it must overflow where compiled code does.
bool isTotalled(const safety::SiteFacts& site, ir::Combine combine, ir::Type type) {
  const bool isOwnTotal = site.isRunningTotal && (isHalf(type) || combine == ir::Combine::Add);
  return (site.contends || isOwnTotal) && RunningTotals::improves(combine, type);
}

// What every run of it shares.

struct Dim {
  std::int64_t extent = 0;
  std::int64_t stride = 0;  ///< In bytes.
};

struct Memory {
  std::string name;
  ir::Type type = ir::Type::Float32;
  std::vector<Dim> dims;
  /// Of a parameter or a large local: the word with its address, which its extents and strides
  /// follow in turn.
  std::optional<std::size_t> word;
  std::vector<std::byte> storage;  ///< Of any other array.
  std::byte* base = nullptr;
  RunningTotals totals;
};

struct Input {
  Value value;
  std::size_t word = 0;
  bool isScalar = false;  ///< Its words are then its address, its real and its imaginary part.
};

struct Reference {
  Program program;
  std::vector<Memory> arrays;
  std::vector<Input> inputs;
  std::vector<Value> item;
  std::vector<safety::SiteFacts> sites;
  std::vector<ir::Modes> modes;                ///< For each site.
  std::vector<std::vector<Value>> axesAround;  ///< For each site.
  Observer observer;
};

/// Collects the words of the launch, which start with the latch and the tag.
class WordList {
 public:
  explicit WordList(rt::Sizes& sizes) : sizes_(sizes) {}

  std::size_t add(WordKind kind, int index) {
    words.push_back({kind, index});
    return words.size() - 1;
  }

  std::size_t addSize(rt::SizeNode leaf) {
    sizes_.push_back(leaf);
    return add(WordKind::Size, static_cast<int>(sizes_.size()) - 1);
  }

  std::size_t addSize(Expr size) { return add(WordKind::Size, ir::SizeBuilder(sizes_).add(size)); }

  std::vector<rt::Word> words = {{WordKind::Latch}, {WordKind::Tag}};

 private:
  rt::Sizes& sizes_;
};

/// A large local lies in a temporary, so that a lack of memory is reported as on any device.
void describeTemporary(const ir::Array& array, Memory& memory, WordList& words,
                       rt::Variant& variant) {
  std::vector<Expr> strides(array.shape.size());
  Expr count = array.shape[0].context().integer(1);
  for (std::size_t d = array.shape.size(); d-- > 0; count = ir::exactProduct(count, array.shape[d]))
    strides[d] = count;
  memory.word = words.add(WordKind::Temporary, static_cast<int>(variant.temporaries.size()));
  variant.temporaries.push_back(
      ir::SizeBuilder(variant.sizes).add(ir::bytesOf(count.context(), array)));
  for (std::size_t d = 0; d < array.shape.size(); ++d) {
    words.addSize(array.shape[d]);
    words.addSize(strides[d]);
  }
}

Memory describe(const ir::Array& array, int id, WordList& words, rt::Variant& variant) {
  Memory memory = {array.name, array.type, std::vector<Dim>(array.shape.size())};
  if (array.space == ir::Space::Local && !ir::fitsOnStack(array)) {
    describeTemporary(array, memory, words, variant);
    return memory;
  }
  if (array.space == ir::Space::Parameter) {
    memory.word = words.add(WordKind::Array, id);
    for (int d = 0; d < std::ssize(array.shape); ++d) {
      words.addSize(array.shape[static_cast<std::size_t>(d)]);
      words.addSize({rt::SizeOp::Stride, id, d});
    }
    return memory;
  }
  memory.storage = storageFor(array);
  std::int64_t stride = sizeOf(array.type);
  for (std::size_t d = array.shape.size(); d-- > 0;) {
    memory.dims[d].extent = array.shape[d].integer().value();
    memory.dims[d].stride = stride;
    stride *= memory.dims[d].extent;
  }
  return memory;
}

Input describe(Expr leaf, Register place, WordList& words) {
  const Value value = {place, leaf.type()};
  if (leaf.op() == ir::Op::Size) return {value, words.addSize(leaf.sizeLeaf())};
  invariant(leaf.op() == ir::Op::Scalar, "a kernel reads a variable that it does not declare");
  const std::size_t word = words.add(WordKind::Array, leaf.tag());
  words.add(WordKind::ScalarReal, leaf.tag());
  words.add(WordKind::ScalarImag, leaf.tag());
  return {value, word, true};
}

/// Visits each statement with the axes around it: those given, and then those of written nests.
void forEachWithAxes(const ir::Kernel& kernel, const Block& block, std::vector<Expr> axes,
                     const std::function<void(const ir::Stmt&, const std::vector<Expr>&)>& visit) {
  for (const ir::Stmt& stmt : block) {
    visit(stmt, axes);
    const bool isAxis =
        kernel.nestOf(stmt) != 0 && !kernel[stmt.site].isImplied && axes.size() < kMaxRank;
    if (isAxis) axes.push_back(stmt.results[0]);
    forEachWithAxes(kernel, stmt.body, axes, visit);
    forEachWithAxes(kernel, stmt.otherwise, axes, visit);
    if (isAxis) axes.pop_back();
  }
}

void describeSites(const ir::Kernel& kernel, const Translation& translation, Reference& reference,
                   rt::Variant& variant) {
  reference.modes.resize(kernel.sites.size());
  reference.axesAround.resize(kernel.sites.size());
  variant.sites.resize(kernel.sites.size());
  std::vector<Expr> own;
  for (const ir::Axis& axis : kernel.axes) own.push_back(axis.index);
  forEachWithAxes(kernel, kernel.body, own,
                  [&](const ir::Stmt& stmt, const std::vector<Expr>& axes) {
                    if (stmt.site == SiteId::None) return;
                    const auto site = static_cast<std::size_t>(stmt.site);
                    if (stmt.isAccess()) reference.modes[site] = kernel.modesOf(stmt);
                    if (!variant.sites[site].axes.empty()) return;
                    for (const Expr axis : axes) {
                      reference.axesAround[site].push_back({translation.places.at(axis)});
                      variant.sites[site].axes.push_back(axis.name());
                    }
                  });
}

// One run.

class Run final : public Host {
 public:
  Run(const Reference& reference, const std::uint64_t* words, const rt::StopFlag& stop)
      : Host(stop),
        reference_(reference),
        arrays_(reference.arrays),
        thread_(reference.program),
        sink_{addressIn<rt::Latch>(words[0]), words[1]} {
    for (Memory& memory : arrays_) bind(memory, words);
    for (const Input& input : reference.inputs) {
      thread_.set(input.value, read(input, words + input.word));
    }
  }

  void run() { resume(reference_.program, thread_, *this); }

 private:
  static void bind(Memory& memory, const std::uint64_t* words) {
    if (!memory.word) {
      memory.base = memory.storage.data();
      return;
    }
    const std::uint64_t* word = words + *memory.word;
    memory.base = addressIn<std::byte>(*word++);
    for (Dim& dim : memory.dims) {
      dim.extent = static_cast<std::int64_t>(*word++);
      dim.stride = static_cast<std::int64_t>(*word++ * sizeOf(memory.type));
    }
  }

  static Bits read(const Input& input, const std::uint64_t* words) {
    if (!input.isScalar) return {words[0]};
    if (words[0] != 0) return loadElement(addressIn<std::byte>(words[0]), input.value.type);
    return {words[1], words[2]};
  }

  /// An observer is shown every access, so for it no failure ends a loop.
  bool hasFailed() const override { return !reference_.observer && sink_.hasFailed(); }

  void perform(const Effect& effect, Thread& thread) override {
    if (effect.kind == StmtKind::Print) return print(effect, thread);
    if (effect.kind == StmtKind::Assert) {
      if (thread.integer(effect.operands[0]) == 0) report(effect.site, {});
      return;
    }
    Memory& memory = arrays_[static_cast<std::size_t>(effect.array)];
    if (effect.kind == StmtKind::Allocate) {
      const std::int64_t bytes =
          memory.dims.empty() ? sizeOf(memory.type) : memory.dims[0].extent * memory.dims[0].stride;
      std::fill_n(memory.base, bytes, std::byte{0});
      memory.totals = {};
      return;
    }
    if (reference_.observer && effect.site != SiteId::None) observe(effect, memory);
    std::byte* address = memory.base;
    for (std::size_t d = 0; d < memory.dims.size(); ++d) {
      const std::int64_t index = thread.integer(effect.indices[d]);
      if (!isInside(index, memory.dims[d])) return accessOutside(effect, memory);
      address += index * memory.dims[d].stride;
    }
    accessAt(effect, memory, address);
  }

  static bool isInside(std::int64_t index, const Dim& dim) {
    return index >= 0 && index < dim.extent;
  }

  Boundary modeOf(const Effect& effect, std::size_t d) const {
    return reference_.modes[static_cast<std::size_t>(effect.site)][d];
  }

  static bool fails(std::int64_t index, const Dim& dim, Boundary mode) {
    if (isInside(index, dim) || mode == Boundary::Constant) return false;
    return mode == Boundary::None || dim.extent == 0;
  }

  void accessAt(const Effect& effect, Memory& memory, std::byte* address) {
    const auto site = static_cast<std::size_t>(effect.site);
    if (effect.kind == StmtKind::Accumulate && site < reference_.sites.size() &&
        isTotalled(reference_.sites[site], effect.combine, memory.type)) {
      const Value operand = effect.operands[0];
      memory.totals.accumulate(address, memory.type, effect.combine, thread_.get(operand),
                               operand.type);
      return;
    }
    if (effect.kind != StmtKind::Load) memory.totals.forget(address);
    access(effect, thread_, address, memory.type);
  }

  void accessOutside(const Effect& effect, Memory& memory) {
    std::byte* address = memory.base;
    bool isConstant = false;
    bool isFailure = false;
    for (std::size_t d = 0; d < memory.dims.size(); ++d) {
      const Dim& dim = memory.dims[d];
      const std::int64_t index = thread_.integer(effect.indices[d]);
      if (isInside(index, dim)) {
        address += index * dim.stride;
        continue;
      }
      checkAgainstFacts(effect, memory, d);
      const Boundary mode = modeOf(effect, d);
      if (fails(index, dim, mode)) {
        isFailure = true;
      } else if (mode == Boundary::Constant) {
        isConstant = true;
      } else {
        address += remapped(index, dim, mode) * dim.stride;
      }
    }
    if (isFailure) return fail(effect, memory);

    if (isConstant) return thread_.set(effect.results[0], thread_.get(effect.operands[0]));
    accessAt(effect, memory, address);
  }

  static std::int64_t remapped(std::int64_t index, const Dim& dim, Boundary mode) {
    const Bits operands[] = {{static_cast<std::uint64_t>(index)},
                             {static_cast<std::uint64_t>(dim.extent)}};
    const ir::Operation remap = {.op = ir::Op::Remap, .tag = static_cast<int>(mode)};
    return static_cast<std::int64_t>(ir::evaluate(remap, operands).real);
  }

  /// Index `d` lies outside its dim. Compiled code would go wrong if the facts deny that it can.
  void checkAgainstFacts(const Effect& effect, const Memory& memory, std::size_t d) const {
    using safety::Settlement;
    invariant(effect.site != SiteId::None, "a fill leaves its array");
    const auto site = static_cast<std::size_t>(effect.site);
    // A loop that a failure ended has not met the condition that later proofs rest on.
    if (hasFailed()) return;
    if (site >= reference_.sites.size() || d >= reference_.sites[site].indices.size()) return;
    const Settlement settlement = reference_.sites[site].indices[d].settlement;
    const std::int64_t index = thread_.integer(effect.indices[d]);
    if (settlement == Settlement::InKernel || settlement == Settlement::Unchecked) return;
    if (settlement == Settlement::Remapped && !fails(index, memory.dims[d], modeOf(effect, d)))
      return;
    throw InternalError("index " + std::to_string(index) + " is outside dim " + std::to_string(d) +
                        " of '" + memory.name + "', though the analysis ruled that out");
  }

  void fail(const Effect& effect, const Memory& memory) {
    for (const Value result : effect.results) thread_.set(result, {});
    if (sink_.hasFailed()) return;
    std::vector<std::int64_t> values;
    for (std::size_t d = 0; d < memory.dims.size(); ++d) {
      values.push_back(thread_.integer(effect.indices[d]));
      values.push_back(memory.dims[d].extent);
    }
    report(effect.site, values);
  }

  void report(SiteId site, const std::vector<std::int64_t>& details) {
    std::vector<std::int64_t> values;
    for (const Value axis : reference_.axesAround[static_cast<std::size_t>(site)])
      values.push_back(thread_.integer(axis));
    const std::int64_t axes = std::ssize(values);
    values.insert(values.end(), details.begin(), details.end());
    sink_.report(static_cast<int>(site) + axes * rt::Failure::kPerAxis, values);
  }

  void observe(const Effect& effect, const Memory& memory) {
    seen_.clear();
    for (const Value index : reference_.item) seen_.push_back(thread_.integer(index));
    bool isFailure = false;
    for (std::size_t d = 0; d < memory.dims.size(); ++d) {
      seen_.push_back(thread_.integer(effect.indices[d]));
      isFailure = isFailure || fails(seen_.back(), memory.dims[d], modeOf(effect, d));
    }
    const std::span<const std::int64_t> seen = seen_;
    const std::size_t axes = reference_.item.size();
    reference_.observer(
        {seen.first(axes), effect.kind, effect.array, effect.site, seen.subspan(axes), isFailure});
  }

  const Reference& reference_;
  std::vector<Memory> arrays_;
  Thread thread_;
  FailureSink sink_;
  std::vector<std::int64_t> seen_;  ///< The item and the index that the observer is shown.
};

}  // namespace

void attachReference(const ir::Kernel& written, const safety::Facts& facts, rt::Variant& variant,
                     Observer observer) {
  ir::Kernel kernel = withAccurateSums(written);
  expandUserUpdates(kernel.operators, kernel.body);
  inlineOperators(*kernel.context, kernel.operators, kernel.body);
  Translation translation = translate(wholeCall(kernel, facts), Stage::Kernel);
  auto reference = std::make_shared<Reference>();
  WordList words(variant.sizes);
  for (int id = 0; id < std::ssize(kernel.arrays); ++id) {
    reference->arrays.push_back(describe(kernel.arrays[id], id, words, variant));
  }
  for (const Expr leaf : translation.inputs) {
    reference->inputs.push_back(describe(leaf, translation.places.at(leaf), words));
  }
  for (const ir::Axis& axis : kernel.axes) {
    reference->item.push_back({translation.places.at(axis.index)});
  }
  reference->program = std::move(translation.program);
  reference->sites = facts.sites;
  describeSites(kernel, translation, *reference, variant);
  reference->observer = std::move(observer);

  // The reference trusts no proof: any access may fail, and every output starts as promised.
  variant.canFail = true;
  std::ranges::fill(variant.overwritten, rt::kNoSize);
  variant.prints =
      ir::anyStmt(kernel.body, [](const ir::Stmt& stmt) { return stmt.kind == StmtKind::Print; });
  variant.steps = {rt::Step{.words = std::move(words.words)}};
  variant.functions = {kernel.name};
  variant.entries = {[reference, prints = variant.prints](const std::uint64_t* launchWords,
                                                          const std::int64_t*, std::int64_t,
                                                          std::int64_t, const rt::StopFlag& stop) {
    Run(*reference, launchWords, stop).run();
    if (prints) std::fflush(stdout);
  }};
}

}  // namespace ndk::interp
