#include "compiler/driver/explain.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/analysis/safety/explain.h"
#include "compiler/driver/instance.h"
#include "compiler/driver/jit.h"
#include "compiler/driver/likely_call.h"
#include "compiler/driver/remark_text.h"
#include "compiler/support/text.h"
#include "ndk/error.h"

namespace ndk::driver {
namespace {

/// A call with large arrays and an instance that compiles; nothing if equal sizes do not fit.
std::optional<rt::Binding> imagineCall(const sema::KernelInfo& info, const sema::Instance& instance,
                                       rt::Target target) {
  const std::vector<std::optional<DType>> generics(instance.generics.begin(),
                                                   instance.generics.end());
  try {
    return likelyCall(info, {.generics = generics}, target);
  } catch (const ArgumentError&) {
    return std::nullopt;
  }
}

std::string heading(const rt::Signature& signature, rt::Target target, const rt::CallFacts* call) {
  std::string text = fmt::format("{} ({}) on {}", signature.name, signature.file, nameOf(target));
  if (call == nullptr) return text + ", for any sizes and strides\n";
  text += fmt::format(" with {} {}", static_cast<int>(call->fact({rt::SizeOp::Processors})),
                      target == rt::Target::Cpu ? "threads" : "multiprocessors");
  const std::string sizes = describeCall(signature, *call);
  return text + (sizes.empty() ? "" : ", for " + sizes) + '\n';
}

std::string_view withoutIndent(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(" \t"), line.size()));
}

std::string lineLabel(const SourceFile& source, std::uint32_t offset) {
  const SourceFile::File& file = source.fileAt(offset);
  return fmt::format("line {}{}: ", source.positionOf(offset).line,
                     file.range.begin == 0 ? "" : " of " + printable(file.name));
}

std::string report(const Analysed& analysed, const middle::Lowered& planned,
                   const middle::Request& request) {
  const SourceFile& file = request.file;
  // Tests of plans match records, so that the words are free to change.
  const auto spell = [&](const middle::Remark& remark) {
    if (request.tuning.contains("records")) return middle::printRecord(remark);
    if (remark.site == ir::SiteId::None) return inWords(remark, "a sum");
    return inWords(remark, fmt::format("`{}`", file.textOf(analysed.kernel[remark.site].range)));
  };
  std::map<std::uint32_t, std::vector<std::string>> byLine;
  const auto add = [&](SourceRange range, const std::string& sentence) {
    auto& sentences = byLine[file.lineAt(range.begin).begin];
    if (std::ranges::find(sentences, sentence) == sentences.end()) sentences.push_back(sentence);
  };
  for (const auto& [range, sentence] : safety::explain(analysed.kernel, analysed.facts, file)) {
    add(range, sentence);
  }
  std::string plan, slow;
  for (const middle::Remark& remark : planned.remarks) {
    if (const char* advice = adviceOn(remark)) {
      const SourceRange range =
          remark.site != ir::SiteId::None ? analysed.kernel[remark.site].range : SourceRange{};
      const std::string place = range.end != 0 ? lineLabel(file, range.begin) : "";
      slow += fmt::format("  - {}{}\n    hint: {}\n", place, printable(spell(remark)), advice);
    } else if (remark.site != ir::SiteId::None) {
      add(analysed.kernel[remark.site].range, spell(remark));
    } else if (const std::string line = fmt::format("  - {}\n", spell(remark));
               plan.find(line) == std::string::npos) {
      plan += line;
    }
  }
  std::string text = slow.empty() ? "" : "\nslow:\n" + slow;
  for (const auto& [line, sentences] : byLine) {
    text += fmt::format("\n{}{}\n", lineLabel(file, line),
                        printable(withoutIndent(file.textOf(file.lineAt(line)))));
    for (const std::string& sentence : sentences)
      text += fmt::format("  - {}\n", printable(sentence));
  }
  return plan.empty() ? text : text + "\nplan:\n" + plan;
}

}  // namespace

std::string explain(Compilation& compilation, std::size_t kernel, rt::Target target,
                    const rt::CallFacts* call) {
  const sema::KernelInfo& info = compilation.info(kernel);
  sema::Instance instance;
  std::optional<rt::Binding> imagined;
  if (call == nullptr) {
    instance = compilation.findPlausibleInstance(kernel);
    imagined = imagineCall(info, instance, target);
    if (imagined) call = &*imagined;
  }
  if (call != nullptr) instance = instanceFor(info, *call);
  const Analysed analysed = compilation.analyse(kernel, instance);
  middle::Request request = compilation.requestFor(analysed, targetInfoFor(target));
  request.call = call;
  const middle::Lowered planned = middle::lowerVariant(compilation.runner(), request);
  return heading(info.signature, target, call) + report(analysed, planned, request);
}

}  // namespace ndk::driver
