#pragma once

#include <functional>
#include <memory>
#include <string>

#include "compiler/codegen/codegen.h"

namespace llvm {
class LLVMContext;
class Module;
class OptPassGate;
class TargetMachine;
}  // namespace llvm

namespace ndk::codegen {

struct Machine {
  std::string triple;
  std::string processor;
  std::string features;
};

/// One LLVM module on its way to machine code. LLVM's errors become `InternalError`s, and its
/// warnings are dropped.
class Unit {
 public:
  /// Lets `build` fill and optimise a new unit, and returns it in `form`.
  static std::string compile(const Machine& machine, Form form,
                             const std::function<void(Unit&)>& build);
  ~Unit();

  llvm::Module& module() { return *module_; }
  void verify() const;
  /// Runs passes, written as for `opt -passes`.
  void run(const std::string& pipeline);
  /// Turns off the back end's optimisations, some of which take quadratic time.
  void hurryBackEnd();
  /// Turns off only its straight-line strength reduction.
  void skipStrengthReduction();

 private:
  Unit(const Machine& machine, Form form);
  std::string output(Form form);
  void throwIfFailed() const;

  std::string error_;
  std::unique_ptr<llvm::TargetMachine> machine_;
  std::unique_ptr<llvm::OptPassGate> gate_;
  std::unique_ptr<llvm::LLVMContext> context_;
  std::unique_ptr<llvm::Module> module_;
};

}  // namespace ndk::codegen
