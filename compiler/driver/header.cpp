#include "compiler/driver/header.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "compiler/driver/header_interface.h"
#include "compiler/driver/header_names.h"

namespace ndk::driver {
namespace {

using Strings = std::vector<std::string>;
using fmt::format;
using fmt::join;

/// In the order of `DType`.
constexpr std::array<std::string_view, 15> kTypeNames = {"bool",
                                                         "int8_t",
                                                         "int16_t",
                                                         "int32_t",
                                                         "int64_t",
                                                         "uint8_t",
                                                         "uint16_t",
                                                         "uint32_t",
                                                         "uint64_t",
                                                         "ndk::float16",
                                                         "ndk::bfloat16",
                                                         "float",
                                                         "double",
                                                         "std::complex<float>",
                                                         "std::complex<double>"};

std::string spell(DType type) { return std::string(kTypeNames[static_cast<std::size_t>(type)]); }

/// `head(items)tail`, with a line for each item if one line would be too long.
std::string wrapped(const std::string& head, const Strings& items, std::string_view tail) {
  const std::string line = format("{}({}){}\n", head, join(items, ", "), tail);
  return line.size() <= 101 ? line : format("{}(\n    {}){}\n", head, join(items, ",\n    "), tail);
}

/// `base + offset`, written as one would by hand.
std::string shifted(const std::string& base, std::ptrdiff_t offset) {
  return offset == 0 ? base : format("{} {} {}", base, offset < 0 ? '-' : '+', std::abs(offset));
}

/// Writes the declarations of one kernel.
class KernelWriter {
 public:
  KernelWriter(const HeaderKernel& kernel, std::string name, std::string resultName)
      : kernel_(kernel),
        signature_(kernel.descriptor->signature),
        name_(std::move(name)),
        resultName_(std::move(resultName)) {
    for (const rt::Parameter& parameter : signature_.parameters)
      names_.push_back(scope_.claim(parameter.name));
    for (const std::string& dummy : signature_.dummies) dummies_.push_back(scope_.claim(dummy));
    for (int g = 0; g < std::ssize(signature_.generics); ++g) {
      fixed_.push_back(fixedType(*kernel.descriptor, g));
      // A template's parameter cannot have the name of the template, or of a type inside it.
      std::string generic = signature_.generics[g];
      if (generic == name_ || generic == resultName_) generic += "_type";
      generics_.push_back(fixed_[g] ? spell(*fixed_[g]) : scope_.claim(generic));
    }
    for (const std::string& parameter : names_) ranks_.push_back(scope_.claim(parameter + "_rank"));
    shape_ = scope_.claim("shape");
    shapeLength_ = scope_.claim("shape_length");
    while (std::ranges::count(names_, resultName_) > 0) resultName_ += '_';
  }

  const NameScope& scope() const { return scope_; }

  std::string cppFunctions() const {
    const bool allocates =
        std::ranges::count(signature_.parameters, rt::Role::Output, &rt::Parameter::role) > 0;
    std::string text = cppFunction(callForm(signature_, false), comment());
    if (allocates) {
      text += "\n" +
              cppFunction(callForm(signature_, true), "/** Writes to outputs that you pass. */\n");
    }
    return text;
  }

  std::string cFunction() const {
    const CallForm form = callForm(signature_, true);
    if (form.takesShape)
      return format("/* C has no way to give {} the dims of its `...`. */\n", name_);
    Strings parameters;
    Strings tensors;
    std::string body;
    for (int p = 0; p < std::ssize(names_); ++p) {
      if (!form.passes(parameter(p))) {
        tensors.emplace_back("NDK_NULL");
      } else if (const std::optional<DType> type = cScalarType(p)) {
        parameters.push_back(format("{} {}", spell(*type), names_[p]));
        tensors.push_back(format("&ndk_scalar{}", p));
        body += format("  const DLTensor ndk_scalar{} = ndk_scalar(&{}, {}, {});\n", p, names_[p],
                       dlpackCode(*type), bitsOf(*type));
      } else {
        parameters.push_back("const DLTensor* " + names_[p]);
        tensors.push_back(names_[p]);
      }
    }
    const Strings sizes = addDummies(form, parameters);
    parameters.emplace_back("const ndk_options* options");
    const auto list = [&body](const char* type, const char* name, const Strings& items) {
      if (items.empty()) return std::string("NDK_NULL, 0");
      body += format("  {} {}[] = {{{}}};\n", type, name, join(items, ", "));
      return format("{}, {}", name, items.size());
    };
    const std::string tensorList = list("const DLTensor*", "ndk_tensors", tensors);
    const std::string sizeList = list("const ndk_size", "ndk_sizes", sizes);
    return format("{}{}{}  return ndk_call({}, {}, {}, options);\n}}\n", comment(),
                  wrapped("NDK_INLINE ndk_status kernels_" + name_, parameters, " {"), body,
                  handle(), tensorList, sizeList);
  }

  std::string handleDeclaration() const {
    return format("NDK_INLINE ndk_kernel* {}_kernel(void)", kernel_.descriptorSymbol);
  }

  std::string handleDefinition() const {
    std::string externs = format("extern const unsigned char {}[];\n", kernel_.descriptorSymbol);
    std::string entries;
    for (const rt::Variant& variant : kernel_.descriptor->variants) {
      if (variant.target != rt::Target::Cpu) continue;
      for (const std::string& function : variant.functions) {
        externs += format("ndk_entry {};\n", function);
        entries += format("      {},\n", function);
      }
    }
    return format(
        "{}{} {{\n  static ndk_entry* const entries[] = {{\n{}      NDK_NULL}};\n"
        "  static ndk_kernel kernel = {{{}, entries, NDK_NULL}};\n  return &kernel;\n}}\n",
        externs, handleDeclaration(), entries, kernel_.descriptorSymbol);
  }

 private:
  const rt::Parameter& parameter(int p) const { return signature_.parameters[p]; }
  std::string handle() const { return kernel_.descriptorSymbol + "_kernel()"; }

  std::string comment() const {
    return blockComment(kernel_.comment + (kernel_.comment.empty() ? "" : "\n\n") +
                        signature_.text);
  }

  static const char* dlpackCode(DType type) {
    if (type == DType::Bool) return "6 /* kDLBool, which DLPack has from 0.8 on */";
    if (isFloat(type)) return "kDLFloat";
    return isSigned(type) ? "kDLInt" : "kDLUInt";
  }

  /// Set for a scalar input that C takes by value.
  std::optional<DType> cScalarType(int p) const {
    const int generic = parameter(p).generic;
    const std::optional<DType> type = generic < 0 ? parameter(p).type : fixed_[generic];
    if (!parameter(p).isScalarInput() || !type || isHalf(*type) || isComplex(*type)) return {};
    return type;
  }

  std::string elementOf(int p) const {
    return parameter(p).generic < 0 ? spell(parameter(p).type) : generics_[parameter(p).generic];
  }

  /// Declares the dummies that the form takes, and gives their `ndk_size`s.
  Strings addDummies(const CallForm& form, Strings& parameters) const {
    Strings sizes;
    for (const int dummy : form.dummies) {
      parameters.push_back("int64_t " + dummies_[dummy]);
      sizes.push_back(format("{{{}, {}}}", dummy, dummies_[dummy]));
    }
    return sizes;
  }

  /// C++ lets only the last parameters have defaults.
  void addDefaults(const CallForm& form, Strings& parameters) const {
    if (form.takesShape || !form.dummies.empty()) return;
    auto last = parameters.rbegin();
    for (int p = static_cast<int>(names_.size()); p-- > 0;) {
      if (!form.passes(parameter(p))) continue;
      if (parameter(p).defaultBits.empty()) return;
      *last++ += " = ndk::detail::LeftOut()";
    }
  }

  std::string cppTypeOf(int p, const CallForm& form) const {
    const rt::Parameter& declared = parameter(p);
    if (declared.isScalarInput()) return format("ndk::Scalar<{}>", elementOf(p));
    std::string rank = std::to_string(declared.dims.size());
    if (declared.leading)
      rank = form.passes(declared) ? ranks_[p] : shifted("ndk_leading", std::ssize(declared.dims));
    return format("ndk::{}<{}{}, {}>", form.passes(declared) ? "View" : "Array",
                  declared.role == rt::Role::Input ? "const " : "", elementOf(p), rank);
  }

  Strings templateParameters(const CallForm& form) const {
    Strings parameters;
    for (std::size_t g = 0; g < generics_.size(); ++g) {
      if (!fixed_[g]) parameters.push_back("class " + generics_[g]);
    }
    for (int p = 0; p < std::ssize(names_); ++p) {
      if (parameter(p).leading && form.passes(parameter(p)))
        parameters.push_back("int " + ranks_[p]);
    }
    if (form.takesShape) parameters.push_back("int " + shapeLength_);
    return parameters;
  }

  /// Works out `ndk_leading`, the rank of `...`, and refuses arrays that have too few dims.
  std::string rankChecks(const CallForm& form) const {
    if (!signature_.leading) return "";
    Strings counts;
    for (int p = 0; p < std::ssize(names_); ++p) {
      if (parameter(p).leading && form.passes(parameter(p))) {
        counts.push_back(shifted(ranks_[p], -std::ssize(parameter(p).dims)));
      }
    }
    if (form.takesShape) counts.push_back(shifted(shapeLength_, -std::ssize(signature_.axes)));
    return format(
        "  static_assert(std::min({{{0}}}) >= 0, \"too few dims\");\n"
        "  [[maybe_unused]] constexpr int ndk_leading = std::max({{{0}}});\n",
        join(counts, ", "));
  }

  std::string resultStruct(const CallForm& form, std::string_view indent) const {
    std::string text = format("{}struct {} {{\n", indent, resultName_);
    for (const int p : signature_.results)
      text += format("{}  {} {};\n", indent, cppTypeOf(p, form), names_[p]);
    return format("{}{}}};\n", text, indent);
  }

  std::string resultValue(int p, const CallForm& form) const {
    if (form.passes(parameter(p))) return names_[p];
    const auto before =
        std::ranges::count(signature_.parameters.begin(), signature_.parameters.begin() + p,
                           rt::Role::Output, &rt::Parameter::role);
    const std::string type = cppTypeOf(p, form);
    return format("ndk_results[{}].as{}()", before, type.substr(type.find('<')));
  }

  std::string cppCall(const CallForm& form, const Strings& sizes) const {
    Strings arguments;
    int allocated = 0;
    for (int p = 0; p < std::ssize(names_); ++p) {
      arguments.push_back(form.passes(parameter(p)) ? names_[p] : "ndk::detail::Argument()");
      allocated += !form.passes(parameter(p)) && parameter(p).role == rt::Role::Output;
    }
    while (!arguments.empty() && arguments.back().ends_with(')')) arguments.pop_back();
    Strings types;
    for (const std::string& generic : generics_)
      types.push_back(format("ndk::dtype_of<{}>()", generic));
    const std::string given = format("{{{{{}}}, {{{}}}, {}}}", join(sizes, ", "), join(types, ", "),
                                     form.takesShape ? shape_ + ", " + shapeLength_ : "nullptr, 0");
    return format(
        "{}  ndk::detail::call(::{},\n                    {{{}}}, {}, options, {});\n",
        allocated > 0 ? format("  ndk::detail::Result ndk_results[{}];\n", allocated) : "",
        handle(), join(arguments, ", "), given, allocated > 0 ? "ndk_results" : "nullptr");
  }

  std::string cppFunction(const CallForm& form, const std::string& comment) const {
    Strings parameters;
    for (int p = 0; p < std::ssize(names_); ++p) {
      if (form.passes(parameter(p)))
        parameters.push_back(format("const {}& {}", cppTypeOf(p, form), names_[p]));
    }
    if (form.takesShape)
      parameters.push_back(format("const int64_t (&{})[{}]", shape_, shapeLength_));
    const Strings sizes = addDummies(form, parameters);
    addDefaults(form, parameters);
    parameters.emplace_back("const ndk::Options& options = {}");

    // A template's result types are known only inside it.
    const Strings templated = templateParameters(form);
    Strings values;
    for (const int p : signature_.results) {
      if (!form.passesOutputs) values.push_back(resultValue(p, form));
    }
    std::string before;
    std::string type = "void";
    std::string body = rankChecks(form) + cppCall(form, sizes);
    if (values.size() == 1) {
      type = cppTypeOf(signature_.results[0], form);
      body += format("  return {};\n", values[0]);
    } else if (values.size() > 1) {
      type = resultName_;
      (templated.empty() ? before : body) +=
          templated.empty() ? resultStruct(form, "") + "\n" : resultStruct(form, "  ");
      body += format("  return {}{{\n      {}}};\n", resultName_, join(values, ",\n      "));
    }
    const std::string head = templated.empty() ? "inline " + type
                             : values.empty()  ? "void"
                                               : "auto";
    return format("{}{}{}{}{}}}\n", before, comment,
                  templated.empty() ? "" : format("template <{}>\n", join(templated, ", ")),
                  wrapped(head + " " + name_, parameters, " {"), body);
  }

  const HeaderKernel& kernel_;
  const rt::Signature& signature_;
  std::string name_;
  std::string resultName_;
  NameScope scope_;
  Strings names_;  ///< Of the parameters.
  Strings ranks_;  ///< Template parameters, for those that start with `...`.
  Strings dummies_;
  Strings generics_;  ///< Types, or template parameters.
  std::vector<std::optional<DType>> fixed_;
  std::string shape_;
  std::string shapeLength_;
};

constexpr std::string_view kLayout =
    R"(/* Written by `ndkc compile`; do not edit. Link the object beside it, and ndk::runtime. */
#ifndef {guard}
#define {guard}

#include <ndk/ndk.h>
#ifdef __cplusplus
#include <ndk/call.h>
#endif
{hide}
#ifdef __cplusplus
extern "C" {{
#endif
{declarations}
#ifdef __cplusplus
}}

namespace kernels {{

{cpp}
}}  /* namespace kernels */

extern "C" {{
#endif

#if NDK_HAS_DLPACK

{c}
#endif

/* What the object defines. */

{definitions}
#ifdef __cplusplus
}}
#endif
{restore}
#endif
)";

}  // namespace

std::string generateHeader(std::span<const HeaderKernel> kernels) {
  NameScope scope;
  Strings names;
  for (const HeaderKernel& kernel : kernels)
    names.push_back(scope.claim(kernel.descriptor->signature.name));
  Strings declarations;
  Strings cpp;
  Strings c;
  Strings definitions;
  std::set<std::string> identifiers;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const KernelWriter writer(kernels[i], names[i], scope.claim(names[i] + "_result"));
    declarations.push_back(writer.handleDeclaration() + ";");
    cpp.push_back(writer.cppFunctions());
    c.push_back(writer.cFunction());
    definitions.push_back(writer.handleDefinition());
    identifiers.insert(writer.scope().taken().begin(), writer.scope().taken().end());
  }
  identifiers.insert(scope.taken().begin(), scope.taken().end());
  const MacroShield shield = shieldFromMacros(identifiers);
  const std::string guard =
      "NDK_HEADER_" + (kernels.empty() ? "EMPTY" : kernels[0].descriptorSymbol);
  return format(kLayout, fmt::arg("guard", guard), fmt::arg("hide", shield.before),
                fmt::arg("restore", shield.after),
                fmt::arg("declarations", join(declarations, "\n")),
                fmt::arg("cpp", join(cpp, "\n")), fmt::arg("c", join(c, "\n")),
                fmt::arg("definitions", join(definitions, "\n")));
}

}  // namespace ndk::driver
