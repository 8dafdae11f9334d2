#include "compiler/ir/evaluate_expansion.h"

#include <array>
#include <bit>
#include <map>
#include <unordered_map>
#include <vector>

#include "compiler/ir/evaluate.h"
#include "compiler/ir/special_functions.h"
#include "compiler/ir/traverse.h"
#include "runtime/support/fork_delay.h"

namespace ndk::ir {
namespace {

/// An expansion as straight code over numbered values, the first of which is its argument. To run
/// that is many times as fast as to build and fold the expression for each argument.
class Formula {
 public:
  explicit Formula(MathFunction function) {
    Context context;
    const Expr x = context.variable("x", Type::Float64);
    std::unordered_map<Expr, std::size_t> numbers{{x, 0}};
    ExprSet seen{x};
    forEachNode(expansionOf(function, x), seen, [&](Expr node) {
      numbers[node] = initial_.size();
      initial_.push_back(node.operands().empty() ? node.bits() : Bits());
      if (node.operands().empty()) return;
      Step step{{node.op(), node.type(), node[0].type(), static_cast<int>(node.tag())},
                numbers[node]};
      for (const Expr operand : node.operands()) step.operands.push_back(numbers.at(operand));
      steps_.push_back(std::move(step));
    });
  }

  double operator()(double x) const {
    std::vector<Bits> values = initial_;
    values[0].real = std::bit_cast<std::uint64_t>(x);
    std::array<Bits, 3> operands;
    for (const Step& step : steps_) {
      for (std::size_t k = 0; k < step.operands.size(); ++k)
        operands.at(k) = values[step.operands[k]];
      values[step.result] = evaluate(step.operation, {operands.data(), step.operands.size()});
    }
    return std::bit_cast<double>(values.back().real);
  }

 private:
  struct Step {
    Operation operation;
    std::size_t result;
    std::vector<std::size_t> operands;
  };

  std::vector<Bits> initial_{1};
  std::vector<Step> steps_;
};

std::map<MathFunction, Formula> allFormulas() {
  std::map<MathFunction, Formula> formulas;
  for (MathFunction function = MathFunction::Erfinv; hasExpansion(function);
       function = static_cast<MathFunction>(static_cast<int>(function) + 1))
    formulas.emplace(function, function);
  return formulas;
}

}  // namespace

double valueOfExpansion(MathFunction function, double x) {
  return rt::madeOnce([] { return allFormulas(); }).at(function)(x);
}

}  // namespace ndk::ir
