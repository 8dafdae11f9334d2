#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "compiler/ir/traverse.h"
#include "test/unit/analysis/analysed.h"

namespace ndk::test {
namespace {

using safety::Settlement;

std::map<std::string, std::string> workloads() {
  std::map<std::string, std::string> sources;
  for (const auto& entry : std::filesystem::directory_iterator(NDK_WORKLOADS)) {
    if (entry.path().extension() != ".ndk") continue;
    std::ostringstream text;
    text << std::ifstream(entry.path()).rdbuf();
    sources[entry.path().stem()] = text.str();
  }
  return sources;
}

TEST(Workloads, OnlyIndicesThatDependOnDataAreChecked) {
  std::vector<std::string> checked;
  ASSERT_EQ(workloads().size(), 20U);
  for (const auto& workload : workloads()) {
    const Analysed subject(workload.second);
    EXPECT_TRUE(subject.facts.launchChecks.empty()) << workload.first;
    ir::forEachStmt(subject.kernel.body, [&](const ir::Stmt& stmt) {
      for (std::size_t dim = 0; dim < stmt.indices.size(); ++dim) {
        if (subject.facts[stmt.site].indices[dim].settlement != Settlement::InKernel) continue;
        checked.push_back(workload.first + " " + subject.kernel[stmt.array].name + " " +
                          std::to_string(dim));
      }
    });
  }
  EXPECT_EQ(checked,
            (std::vector<std::string>{"propagate weights 0", "take x 0", "threshold spikes 0"}));
}

TEST(Workloads, HaveNoWarningAndNoSerialAxis) {
  for (const auto& [name, source] : workloads()) {
    const Analysed subject(source);
    EXPECT_EQ(subject.messages(), "") << name;
    EXPECT_TRUE(subject.facts.serialOrder.empty()) << name;
  }
}

TEST(Workloads, OnlyAccumulatedAndScatteredOutputsKeepTheirFills) {
  std::vector<std::string> filled;
  for (const auto& [name, source] : workloads()) {
    const Analysed subject(source);
    for (std::size_t i = 0; i < subject.kernel.arrays.size(); ++i) {
      const ir::Array& array = subject.kernel.arrays[i];
      const ir::Expr overwritten = subject.facts.overwritten[i];
      if (!array.isOutput || array.isInPlace || (overwritten && overwritten.is(1))) continue;
      filled.push_back(name + " " + array.name);
    }
  }
  EXPECT_EQ(filled, (std::vector<std::string>{"column_sum total", "dot total",
                                              "funky_product count", "histogram bins", "matmul c",
                                              "threshold spikes", "threshold count"}));
}

}  // namespace
}  // namespace ndk::test
