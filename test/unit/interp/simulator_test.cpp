#include <gtest/gtest.h>

#include "compiler/interp/interp.h"
#include "compiler/ir/queries.h"
#include "compiler/ir/verifier.h"
#include "compiler/support/invariant.h"
#include "test/unit/interp/harness.h"

namespace ndk::interp::testing {
namespace {

using namespace ir;
using Kind = rt::Word::Kind;

/// Runs two blocks of 64 threads over arrays of 64 `int32`s, one in each space.
class Simulator : public ::testing::Test {
 protected:
  static constexpr ArrayId kOut{0};
  static constexpr ArrayId kShared{1};
  static constexpr ArrayId kLocal{2};
  static constexpr ArrayId kTemporary{3};

  Expr number(int value) { return context.integer(value, Type::Int32); }
  Expr variable() { return context.variable("v", Type::Int32); }
  static Stmt load(Expr into, ArrayId array, Expr at) { return makeLoad(into, {array, {at}}); }
  static Stmt store(ArrayId array, Expr at, Expr value) { return makeStore({array, {at}}, value); }
  static Stmt gridBarrier() { return {.kind = StmtKind::GridBarrier, .array = kTemporary}; }
  /// `access`, as block `block` makes it in the stage with that number.
  Stmt inStage(int stage, int block, Stmt access) {
    access.label = stage;
    return makeIf(eq(context.blockIndex(0), block), {std::move(access)});
  }
  Stmt count(ArrayId array) {
    return makeAtomic({}, {array, {number(0)}}, Combine::Add, {number(1)});
  }

  void run(Block body) {
    Function function = {"f"};
    for (const Space space : {Space::Parameter, Space::Shared, Space::Local, Space::Temporary}) {
      function.arrays.push_back({"a", Type::Int32, space, {context.integer(64)}});
    }
    function.arguments = {{Kind::Array, kOut}, {Kind::Temporary, kTemporary}};
    function.threads = 64;
    function.body = std::move(body);
    if (contains(function.body, StmtKind::GridBarrier)) {
      function.iteration = context.mutableVariable("iteration", Type::Int64);
      function.body.insert(function.body.begin(), makeLet(function.iteration, context.integer(0)));
    }
    verify(function);
    rt::Variant variant = {.sizes = {{rt::SizeOp::Constant, 2}, {rt::SizeOp::Constant, 256}}};
    variant.temporaries = {1};
    variant.steps = {{.grid = {0, rt::kNoSize, rt::kNoSize},
                      .threads = 64,
                      .words = {{Kind::Array, 0}, {Kind::Temporary, 0}}}};
    attachSimulator({&function, 1}, variant, options);
    Call({vectorOperand(out)}).run(variant);
  }

  void expectFault(const std::string& words, Block body) {
    try {
      run(std::move(body));
      ADD_FAILURE() << "no fault: " << words;
    } catch (const InternalError& error) {
      EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
    }
  }

  SimulatorOptions options;
  Context context;
  Expr thread = context.threadIndex();
  Expr value = variable();
  std::vector<std::int32_t> out = std::vector<std::int32_t>(64);
};

TEST_F(Simulator, ABarrierOrdersSharedMemory) {
  run({store(kShared, thread, thread), makeBarrier(), load(value, kShared, 63 - thread),
       store(kOut, thread, value)});
  for (int t = 0; t < 64; ++t) EXPECT_EQ(out[t], 63 - t);
}

TEST_F(Simulator, AGridBarrierOrdersTheBlocks) {
  const Stmt copy = makeIf(eq(context.blockIndex(0), 0),
                           {load(value, kTemporary, 63 - thread), store(kOut, thread, value)});
  run({inStage(1, 1, store(kTemporary, thread, thread)), gridBarrier(), copy});
  for (int t = 0; t < 64; ++t) EXPECT_EQ(out[t], 63 - t);
}

TEST_F(Simulator, StagesWithoutAGridBarrierRace) {
  const Stmt write = store(kOut, thread, thread), read = load(value, kOut, 63 - thread);
  expectFault("a race in global memory",
              {inStage(1, 0, write), makeBarrier(), inStage(2, 1, read), gridBarrier()});
  expectFault("a race in global memory",
              {inStage(1, 0, read), makeBarrier(), inStage(2, 1, write), gridBarrier()});
  expectFault("a race in global memory",
              {inStage(1, 0, write), inStage(2, 0, read), gridBarrier()});
  run({inStage(1, 0, write), makeBarrier(), inStage(2, 0, read), gridBarrier()});
}

TEST_F(Simulator, UnorderedWritesRaceIfTheyAreWatched) {
  const Block increment{load(value, kOut, thread), store(kOut, thread, value + 1)};
  run(increment);
  options.watchesWrites = true;
  expectFault("a race in global memory", increment);
  expectFault("a race in global memory", {inStage(0, 0, store(kOut, number(0), thread))});
  expectFault("a race in global memory",
              {inStage(0, 0, count(kOut)), inStage(0, 1, store(kOut, thread, number(-1)))});
  run({count(kOut)});
  run({store(kOut, number(0), number(7))});
  run({inStage(0, 0, store(kOut, thread, thread)), makeBarrier(),
       inStage(0, 0, store(kOut, 63 - thread, thread))});
  EXPECT_EQ(out[0], 63);
}

TEST_F(Simulator, BlocksAndThreadsCanRunBackwards) {
  const Stmt write = store(kOut, number(0), context.blockIndex(0) * 64 + thread + 1);
  for (const Block& body : {Block{write}, Block{write, makeBarrier()}}) {
    options.runsBackwards = false;
    run(body);
    EXPECT_EQ(out[0], 128);
    options.runsBackwards = true;
    run(body);
    EXPECT_EQ(out[0], 1);
  }
}

TEST_F(Simulator, EveryBlockMustReachAGridBarrier) {
  expectFault("a divergent grid barrier", {makeIf(eq(context.blockIndex(0), 0), {gridBarrier()})});
}

TEST_F(Simulator, AGroupHasABarrierOfItsOwn) {
  const Stmt barrier{.kind = StmtKind::Barrier, .operands = {thread / 32, number(32)}};
  run({makeIf(le(32, thread), {store(kShared, thread, thread), barrier,
                               load(value, kShared, 95 - thread), store(kOut, thread, value)})});
  for (int t = 32; t < 64; ++t) EXPECT_EQ(out[t], 95 - t);
}

TEST_F(Simulator, AShuffleStaysWithinItsWarp) {
  run({makeShuffle(value, thread * 2, (thread + 1) & 31), store(kOut, thread, value)});
  for (int t = 0; t < 64; ++t) EXPECT_EQ(out[t], 2 * (t / 32 * 32 + (t + 1) % 32));
}

TEST_F(Simulator, EachThreadHasItsOwnLocals) {
  run({makeAllocate(kLocal), store(kLocal, number(1), thread), count(kLocal), makeBarrier(),
       load(value, kLocal, thread % 2), store(kOut, thread, value)});
  for (int t = 0; t < 64; ++t) EXPECT_EQ(out[t], t % 2 == 0 ? 1 : t);
}

TEST_F(Simulator, AtomicsDoNotRaceWithEachOther) {
  run({store(kShared, thread, number(0)), makeBarrier(), count(kShared), makeBarrier(),
       load(value, kShared, number(0)), store(kOut, thread, value)});
  EXPECT_EQ(out[5], 64);
}

TEST_F(Simulator, TemporariesStartAsGarbage) {
  run({load(value, kTemporary, thread), store(kOut, thread, value)});
  EXPECT_EQ(out[5], -1);
}

TEST_F(Simulator, FindsRaces) {
  const Stmt fill = store(kShared, thread, thread);
  const Stmt read = load(value, kShared, number(0));
  expectFault("a race", {fill, read});
  expectFault("a race", {store(kShared, number(0), thread)});
  expectFault("a race", {fill, makeBarrier(), count(kShared), read});
  const Stmt lastWrites = makeIf(eq(thread, 63), {store(kShared, number(0), thread)});
  expectFault("a race", {fill, makeBarrier(), read, lastWrites});
}

TEST_F(Simulator, SharedMemoryStartsUnwrittenInEachBlock) {
  expectFault("unwritten shared memory at offset 0 of 'a', in thread 0 of block (1, 0, 0)",
              {makeIf(eq(context.blockIndex(0), 0), {store(kShared, thread, thread)}),
               load(value, kShared, thread)});
}

TEST_F(Simulator, FindsDivergence) {
  expectFault("divergent barrier", {makeIf(lt(thread, 32), {makeBarrier()})});
  expectFault("divergent barrier", {makeIf(lt(thread, 5), {makeBarrier()}, {makeBarrier()})});
  expectFault("divergent shuffle", {makeIf(lt(thread, 5), {makeShuffle(value, thread, thread)})});
}

TEST_F(Simulator, FindsAccessesOutOfRangeInEverySpace) {
  for (const ArrayId array : {kOut, kShared, kLocal, kTemporary}) {
    expectFault("range at offset 64", {makeAllocate(kLocal), store(array, thread + 1, thread)});
    expectFault("range at offset -1", {makeAllocate(kLocal), store(array, thread - 1, thread)});
  }
}

TEST_F(Simulator, FindsMisalignedAccesses) {
  Stmt pair = store(kOut, thread % 2, thread);
  pair.operands.push_back(thread);
  expectFault("misaligned access at offset 1", {pair});
}

TEST_F(Simulator, FindsALoopIndexThatWraps) {
  expectFault("wraps", {makeFor(value, number(2147483640), number(2147483647), number(4), {})});
}

}  // namespace
}  // namespace ndk::interp::testing
