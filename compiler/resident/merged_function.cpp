#include "compiler/resident/merged_function.h"

#include "compiler/plan/gpu/hardware.h"

namespace ndk::middle {
namespace {

using namespace ir;

using Kind = rt::Word::Kind;

/// Rounded up, so that each group's copy of a shared array is aligned as the first is.
std::int64_t paddedBytesOf(const Array& array) {
  const std::int64_t bytes = constantBytes(array).value_or(0);
  return (bytes + kWidestAccessBytes - 1) / kWidestAccessBytes * kWidestAccessBytes;
}

/// The value of a variable of `type` whose argument is `word`.
Expr fromLowBits(Expr word, Type type) {
  return type == Type::Bool ? ne(word & 0xff, 0) : convert(word, type);
}

/// Makes the barriers those of one group of threads, and notes each failure in `failed`.
void adaptStatements(Block& body, std::vector<Expr> group, Expr failed) {
  expandStmts(body, [&](Stmt stmt, Block& out) {
    if (stmt.kind == StmtKind::Barrier) stmt.operands = group;
    if (stmt.kind == StmtKind::Report)
      out.push_back(makeAssign(failed, failed.context().boolean(true)));
    out.push_back(std::move(stmt));
  });
}

/// The block's place along each dim of the grid, for the block with `number`.
void numberBlock(const rt::Step& launch, SizeReader& sizes, Expr number, ExprMap& values,
                 Block& out) {
  for (int dim = 0; dim < 3; ++dim) {
    const Expr extent = sizes(launch.grid[dim]);
    const bool isLast = std::all_of(launch.grid.begin() + dim + 1, launch.grid.end(),
                                    [](rt::SizeId later) { return later == rt::kNoSize; });
    const Expr rest = isLast ? number.context().integer(0) : define(out, "rest", number / extent);
    values[number.context().blockIndex(dim)] =
        define(out, "block", convert(number - rest * extent, Type::Int32));
    number = rest;
  }
}

}  // namespace

MergedFunction::MergedFunction(Workspace& work, int threads) : work_(work) {
  function_.threads = threads;
  function_.fast = true;
}

ArrayId MergedFunction::addArray(Array array) {
  function_.arrays.push_back(std::move(array));
  return static_cast<ArrayId>(function_.arrays.size() - 1);
}

void MergedFunction::addArgument(Argument argument, rt::Word word) {
  function_.arguments.push_back(argument);
  words_.push_back(word);
}

ArrayId MergedFunction::arrayFor(Memory memory, Type type, const std::string& name) {
  for (std::size_t k = 0; k < words_.size(); ++k) {
    const ArrayId array = function_.arguments[k].array;
    if (memoryOf(words_[k]) == memory && function_[array].type == type) return array;
  }
  const ArrayId array = addArray(
      memory.first == Kind::Array ? work_.arrays[memory.second]
                                  : Array{.name = name, .type = type, .space = Space::Temporary});
  addArgument({memory.first, array}, {memory.first, memory.second});
  return array;
}

ArrayId MergedFunction::arrayFor(Memory memory) const {
  const auto found = std::ranges::find(words_, memory, memoryOf);
  return found == words_.end() ? ArrayId::None : function_.arguments[found - words_.begin()].array;
}

ArrayId MergedFunction::addCopy(Memory memory, Type type, int count) {
  const std::string name = function_[arrayFor(memory)].name;
  return copies_[memory] = addArray(
             {.name = name, .type = type, .space = Space::Shared, .shape = {work_.integer(count)}});
}

ArrayId MergedFunction::viewOf(Memory memory, Type type, const std::string& name) {
  return copies_.contains(memory) ? copies_.at(memory) : arrayFor(memory, type, name);
}

void MergedFunction::matchTypes(Memory a, Memory b) {
  if (arrayFor(a) == ArrayId::None) std::swap(a, b);
  if (arrayFor(a) == ArrayId::None) return;
  const Array known = function_[arrayFor(a)];
  arrayFor(b, known.type, known.name);
}

Expr MergedFunction::valueOf(rt::Word word, Type type) {
  const auto found = std::ranges::find(words_, memoryOf(word), memoryOf);
  if (found != words_.end()) return function_.arguments[found - words_.begin()].variable;
  const bool isValue = word.kind != Kind::Latch && word.kind != Kind::Tag;
  const Expr variable = isValue ? work_.context.variable("word", type) : Expr();
  addArgument({.kind = word.kind, .variable = variable}, word);
  return variable;
}

ExprMap MergedFunction::bindValues(const rt::Step& launch, const Function& launched,
                                   SizeReader& sizes, Block& out) {
  ExprMap values;
  for (std::size_t k = 0; k < launch.words.size(); ++k) {
    const rt::Word word = launch.words[k];
    const Expr variable = launched.arguments[k].variable;
    if (word.kind == Kind::Size) {
      values[variable] =
          define(out, variable.name(), fromLowBits(sizes(word.index), variable.type()));
    } else if (variable) {
      values[variable] = valueOf(word, variable.type());
    } else if (!isMemory(word)) {
      valueOf(word);
    }
  }
  return values;
}

void MergedFunction::adoptArrays(const rt::Step& launch, const Function& launched, Expr group,
                                 int groups, Block& body) {
  std::map<ArrayId, ArrayId> adopted;
  for (std::size_t k = 0; k < launch.words.size(); ++k) {
    const ArrayId id = launched.arguments[k].array;
    if (isMemory(launch.words[k]))
      adopted[id] = viewOf(memoryOf(launch.words[k]), launched[id].type, launched[id].name);
  }
  const int stage = ++stages_;
  forEachStmt(body, [&](Stmt& stmt) {
    if (stmt.array == ArrayId::None) return;
    Array array = launched[stmt.array];
    if (array.space == Space::Shared) {
      const std::int64_t elements = paddedBytesOf(array) / sizeOf(array.type);
      array.shape = {work_.integer(groups * elements)};
      stmt.indices[0] = convert(group, stmt.indices[0].type()) * elements + stmt.indices[0];
    }
    if (!adopted.contains(stmt.array)) adopted[stmt.array] = addArray(std::move(array));
    stmt.array = adopted[stmt.array];
    stmt.label = stage;
  });
}

// Consecutive blocks go to different multiprocessors, so that few blocks still spread over many.
Block MergedFunction::embed(const rt::Step& launch, const Function& launched, SizeReader& sizes,
                            const Placement& placement) {
  function_.strict |= launched.strict;
  function_.fast &= launched.fast;
  Context& context = work_.context;
  const bool isWholeBlock = launched.threads == function_.threads;
  const Expr thread = context.threadIndex(),
             threads = context.integer(launched.threads, Type::Int32);
  const Expr group =
      isWholeBlock || placement.groups == 1 ? context.integer(0, Type::Int32) : thread / threads;
  const Expr number = work_.newIndex("number");

  Block code, each;
  ExprMap values = bindValues(launch, launched, sizes, code);
  values[thread] = thread - group * threads;
  numberBlock(launch, sizes, number, values, each);
  Block body = freshCopy(context, launched.body, std::move(values));
  adoptArrays(launch, launched, group, placement.groups, body);
  // The next block must not write shared memory that this one still reads.
  if (contains(body, StmtKind::Barrier) && !hasOneBlock(work_.variant.sizes, launch))
    body.push_back(makeBarrier());
  adaptStatements(body, isWholeBlock ? std::vector<Expr>() : std::vector{group, threads},
                  placement.failed);
  append(each, std::move(body));

  const Expr first = placement.block + convert(group, Type::Int64) * placement.blocks;
  code.push_back(makeFor(number, first, sizes.blocksOf(launch), placement.blocks * placement.groups,
                         std::move(each)));
  code.back().unroll = 1;
  const int busy = placement.groups * launched.threads;
  return {makeIf(busy == function_.threads ? context.boolean(true) : lt(thread, busy),
                 std::move(code))};
}

std::pair<Function, std::vector<rt::Word>> MergedFunction::finish(Block body) {
  std::set<ArrayId> changed = arraysWritten(body);
  forEachStmt(body, [&](const Stmt& stmt) {
    if (stmt.kind == StmtKind::Swap) changed.insert({stmt.array, stmt.otherArray});
  });
  std::set<Memory> written;
  for (std::size_t k = 0; k < words_.size(); ++k) {
    if (changed.contains(function_.arguments[k].array)) written.insert(memoryOf(words_[k]));
  }
  for (std::size_t k = 0; k < words_.size(); ++k)
    function_.arguments[k].readOnly = isMemory(words_[k]) && !written.contains(memoryOf(words_[k]));
  function_.body = std::move(body);
  return {std::move(function_), std::move(words_)};
}

int sharedBytesOf(const Function& function) {
  std::int64_t bytes = 0;
  for (const ArrayId id : arraysWritten(function.body)) {
    if (function[id].space == Space::Shared) bytes += paddedBytesOf(function[id]);
  }
  return static_cast<int>(bytes);
}

}  // namespace ndk::middle
