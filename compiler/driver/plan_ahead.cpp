#include "compiler/driver/plan_ahead.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "compiler/driver/likely_call.h"
#include "compiler/ir/printer.h"
#include "compiler/ir/traverse.h"
#include "ndk/error.h"

namespace ndk::driver {
namespace {

/// Bounds the time to compile a kernel, and the size of its object.
constexpr std::size_t kMaxSizedVariants = 12;
/// Arrays seldom have more leading dims, so higher ranks of `...` get only the general variant.
constexpr int kLikelyLeadingDims = 4;
/// Vector code for each instruction set at higher ranks of `...` would take most of a build's time.
constexpr int kCommonLeadingDims = 6;

/// Numbers the guards of several variants, so that equal ones get equal numbers.
class GuardNumbers {
 public:
  std::set<int> of(const rt::Variant& variant) {
    std::vector<int> numbers;
    for (rt::SizeNode node : variant.sizes) {
      if (node.op >= rt::SizeOp::Add) {
        node.a = numbers[node.a];
        if (node.op != rt::SizeOp::Wrap) node.b = numbers[node.b];
        if (node.op == rt::SizeOp::Select) node.c = numbers[node.c];
      }
      const int next = static_cast<int>(known_.size());
      numbers.push_back(known_.try_emplace({node.op, node.a, node.b, node.c}, next).first->second);
    }
    std::set<int> guards;
    for (const rt::SizeId guard : variant.guards) guards.insert(numbers[guard]);
    return guards;
  }

 private:
  std::map<std::tuple<rt::SizeOp, std::int64_t, int, int>, int> known_;
};

bool admits(const middle::Lowered& planned, const rt::Binding& call) {
  return std::ranges::all_of(planned.variant.guards, [&](rt::SizeId guard) {
    return rt::evaluate(planned.variant.sizes, guard, call) != 0;
  });
}

std::string codeOf(const middle::Lowered& planned) {
  std::string code;
  for (ir::Function function : planned.functions) {
    function.name.clear();
    code += ir::print(function);
  }
  return code;
}

/// How loops and sums are shared among threads depends on the sizes; little else does.
bool hasLoopsOrSums(const ir::Kernel& kernel) {
  return ir::anyStmt(kernel.body, [](const ir::Stmt& stmt) {
    return stmt.kind == ir::StmtKind::For || stmt.kind == ir::StmtKind::Accumulate;
  });
}

class AheadPlanner {
 public:
  AheadPlanner(const AheadRequest& request, std::vector<middle::Lowered>& variants)
      : request_(request),
        info_(request.compilation.info(request.kernel)),
        leadingRank_(request.analysed.instance.leadingRank),
        variants_(variants) {}

  void run() {
    const bool isOnlyRank = request_.defined.instances().size() == 1;
    const bool isLikelyRank =
        isOnlyRank || (leadingRank_ > 0 && leadingRank_ <= kLikelyLeadingDims);
    const std::optional<rt::Binding> round = isLikelyRank ? likely(Sizing::Round) : std::nullopt;
    const std::optional<rt::Binding> odd = isLikelyRank ? likely(Sizing::Odd) : std::nullopt;
    const bool isThorough = round && isOnlyRank && request_.target.isGpu();
    if (isThorough && hasLoopsOrSums(request_.analysed.kernel)) addOtherSizes(*round);
    if (round) addLoose(&*round);
    if (odd) addLoose(&*odd);
    if (isThorough) {
      for (const rt::Binding& call : broadcastingCalls(info_.signature, *round)) addLoose(&call);
    }
    addLoose(nullptr);
  }

 private:
  /// A loose variant takes every call for which it is right, a close one only those that it suits.
  enum class Fit : std::uint8_t { Loose, Close };

  std::optional<rt::Binding> likely(Sizing sizing) const {
    try {
      return likelyCall(info_, request_.defined.call(), request_.target.kind, sizing, leadingRank_);
    } catch (const ArgumentError&) {
      return std::nullopt;  // The signature does not admit such sizes.
    }
  }

  middle::Lowered plan(const rt::Binding* call, Fit fit,
                       const std::vector<ir::Expr>& wishes = {}) const {
    middle::Request request = request_.compilation.requestFor(request_.analysed, request_.target);
    if (request_.defined.instances().size() > 1 && leadingRank_ > kCommonLeadingDims)
      request.target.vectorBits = 0;
    request.call = call;
    request.aheadOfTime = fit == Fit::Loose;
    request.fixesSmallSizes = false;

    ir::Context& context = *request_.analysed.kernel.context;
    const auto dummies = request_.defined.call().dummies;
    for (int i = 0; call != nullptr && i < std::ssize(dummies); ++i) {
      if (dummies[i]) request.guards.push_back(eq(context.size(rt::SizeOp::Dummy, i), *dummies[i]));
    }
    request.guards.insert(request.guards.end(), wishes.begin(), wishes.end());
    return middle::lowerVariant(request_.compilation.runner(), request);
  }

  /// A variant that is right for sums of any length may come after one for short sums. The general
  /// variant gets one only if that saves launches.
  void addLoose(const rt::Binding* call) {
    middle::Lowered careful = plan(call, Fit::Loose);
    if (!careful.wishes.empty()) {
      middle::Lowered quick = plan(call, Fit::Loose, careful.wishes);
      if (call != nullptr || quick.functions.size() < careful.functions.size())
        add(std::move(quick));
    }
    add(std::move(careful));
  }

  /// Leaves out a variant whose calls an earlier one takes.
  void add(middle::Lowered planned) {
    const std::set<int> guards = numbers_.of(planned.variant);
    const auto admitsItsCalls = [&](const auto& other) {
      return std::ranges::includes(guards, other);
    };
    if (std::ranges::any_of(earlier_, admitsItsCalls)) return;
    earlier_.push_back(guards);
    for (std::size_t k = 0; k < planned.functions.size(); ++k) {
      planned.variant.functions[k] = planned.functions[k].name =
          fmt::format("{}_v{}_{}", request_.symbol, variants_.size(), k);
    }
    variants_.push_back(std::move(planned));
  }

  void addOtherSizes(const rt::Binding& round) {
    const std::string usual = codeOf(plan(&round, Fit::Loose, plan(&round, Fit::Loose).wishes));
    std::vector<middle::Lowered> seen;
    for (const rt::Binding& call :
         callsOfOtherSizes(info_, request_.defined.call(), leadingRank_)) {
      if (earlier_.size() == kMaxSizedVariants) break;
      if (std::ranges::any_of(seen, [&](const auto& other) { return admits(other, call); }))
        continue;
      seen.push_back(plan(&call, Fit::Close));
      if (codeOf(seen.back()) != usual) add(seen.back());
    }
  }

  const AheadRequest& request_;
  const sema::KernelInfo& info_;
  int leadingRank_;
  std::vector<middle::Lowered>& variants_;
  GuardNumbers numbers_;
  std::vector<std::set<int>> earlier_;
};

}  // namespace

void planAhead(const AheadRequest& request, std::vector<middle::Lowered>& variants) {
  AheadPlanner(request, variants).run();
}

}  // namespace ndk::driver
