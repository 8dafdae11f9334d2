#include "compiler/pipeline/runner.h"

#include <gtest/gtest.h>

#include "compiler/ir/verifier.h"
#include "compiler/support/invariant.h"

namespace ndk::middle {
namespace {

using namespace ir;

struct Fixture {
  Context context;
  std::vector<Array> arrays{{.name = "x", .shape = {context.integer(4)}}};
};

std::string printed(const Fixture&, const Stage& stage) {
  return std::to_string(stage.body.size());
}
void verified(const Fixture& fixture, const Stage& stage) { verify(stage, fixture.arrays, {}); }

void addLet(Fixture& fixture, Stage& stage) {
  stage.body.push_back(
      makeLet(fixture.context.variable("a", Type::Int64), fixture.context.integer(1)));
}

void useUndeclared(Fixture& fixture, Stage& stage) {
  stage.body.push_back(
      {.kind = StmtKind::Keep, .operands = {fixture.context.variable("lost", Type::Int64)}});
}

void writeInput(Fixture& fixture, Stage& stage) {
  stage.body.push_back(makeStore({ArrayId{0}, {fixture.context.integer(0)}},
                                 fixture.context.real(0, Type::Float32)));
}

std::string errorFrom(void (*faulty)(Fixture&, Stage&), bool verifies) {
  const Pass<Fixture, Stage> passes[] = {{"sound", addLet}, {"faulty", faulty}, {"later", addLet}};
  Fixture fixture;
  Stage stage;
  try {
    Runner(verifies, nullptr).run(passes, fixture, stage);
  } catch (const InternalError& error) {
    return error.fault();
  }
  return {};
}

TEST(Runner, NamesThePassThatBrokeTheIr) {
  EXPECT_EQ(
      errorFrom(useUndeclared, true),
      "after the pass faulty: invalid IR in 'main': a variable is used outside its scope ('lost')");
  EXPECT_EQ(errorFrom(writeInput, true),
            "after the pass faulty: invalid IR in 'main': a read-only array is written ('x')");
  EXPECT_EQ(errorFrom(useUndeclared, false), "");
}

TEST(Runner, PrintsAfterEachRunOfTheChosenPassAndAddsUpItsTime) {
  const Pass<Fixture, Stage> passes[] = {{"twice", addLet}, {"once", addLet}, {"twice", addLet}};
  std::string text;
  Trace trace{"twice", [&](std::string_view part) { text += std::string(part) + ";"; }};
  Fixture fixture;
  Stage stage;
  Runner(true, &trace).run(passes, fixture, stage);
  EXPECT_EQ(text, "// after twice\n1;// after twice\n3;");
  ASSERT_EQ(trace.seconds.size(), 2U);
  EXPECT_EQ(trace.seconds[1].first, "once");
}

}  // namespace
}  // namespace ndk::middle
