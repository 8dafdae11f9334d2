#include <CLI/CLI.hpp>
#include <csignal>

#include "tools/ndkc/arguments.h"
#include "tools/ndkc/commands.h"
#include "tools/ndkc/console.h"

namespace ndk::cli {
namespace {

enum ExitStatus : std::uint8_t { kSuccess, kFailure, kBadUsage };

void addKernel(CLI::App& command, Invocation& invocation) {
  command.add_option("-k,--kernel", invocation.kernel, "The kernel, in a file of several")
      ->type_name("NAME");
}

void addSource(CLI::App& command, Invocation& invocation) {
  command.add_option("FILE", invocation.file, "A .ndk file, or - for standard input")
      ->type_name("")
      ->required();
  addKernel(command, invocation);
  command.add_flag("--vjp", invocation.vjp,
                   "Take the gradient's kernel, NAME_vjp; `compile` takes both");
}

void addCall(CLI::App& command, Invocation& invocation) {
  addSource(command, invocation);
  command
      .add_option("NAME=VALUE", invocation.assignments,
                  "A .npy file, file.npz:member or a literal; a dummy's size; a generic's type")
      ->type_name("");
  command.add_option("--shape", invocation.shape, "The extents of the axes")->type_name("N,M");
  command.add_flag("--cast", invocation.casts, "Convert files of other element types");
}

void addDevice(CLI::App& command, Invocation& invocation) {
  command.add_option("--device", invocation.device, "auto, cuda, cuda:N, cpu, interp or cuda-sim")
      ->type_name("NAME");
}

CLI::Option* addTarget(CLI::App& command, Invocation& invocation, const std::string& help) {
  return command.add_option("--target", invocation.targets, help)
      ->type_name("NAME")
      ->check(CLI::IsMember({"cuda", "cpu"}).description(""))
      ->allow_extra_args(false);
}

void addTracing(CLI::App& command, Invocation& invocation) {
  command
      .add_option("--print-after", invocation.printAfter, "Show the IR after a pass, or after all")
      ->type_name("PASS");
  command.add_flag("--time-passes", invocation.timesPasses, "Show the time that each pass takes");
}

void addCompile(CLI::App& app, Invocation& invocation) {
  CLI::App& command = *app.add_subcommand("compile", "Write an object and a C++ and C header");
  addSource(command, invocation);
  command.add_option("-o,--output", invocation.output, "Writes PATH.o and PATH.h, or text to PATH")
      ->type_name("PATH");
  command.add_option("--emit", invocation.emit, "obj (the default), ast, ir, llvm, ptx or asm")
      ->type_name("KIND")
      ->check(CLI::IsMember({"obj", "ast", "ir", "llvm", "ptx", "asm"}).description(""));
  command.add_option("--depfile", invocation.depfile, "Lists the imported files for Make or Ninja")
      ->type_name("PATH");
  addTarget(command, invocation, "cuda, cpu or cuda,cpu")->delimiter(',');
  command.add_option("--arch", invocation.architecture, "The one GPU to plan for, such as sm_80")
      ->type_name("sm_N");
  command
      .add_option("-D", invocation.assignments,
                  "A generic's type, a @static value, a likely size, or the rank of ...")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  addTracing(command, invocation);
}

void addCommands(CLI::App& app, Invocation& invocation) {
  CLI::App& check = *app.add_subcommand("check", "Report errors and warnings");
  check.add_option("FILE", invocation.files, ".ndk files, or - for standard input")
      ->type_name("")
      ->required();
  addKernel(check, invocation);

  addCompile(app, invocation);

  CLI::App& run = *app.add_subcommand("run", "Run a kernel, and print or save its outputs");
  addCall(run, invocation);
  addDevice(run, invocation);
  run.add_option("-o,--output", invocation.output, "Saves the outputs under their names")
      ->type_name("OUT.npz");

  CLI::App& explain = *app.add_subcommand("explain", "Say what was proved and planned, by line");
  addCall(explain, invocation);
  addTarget(explain, invocation, "cuda (the default) or cpu")->expected(1);
  addTracing(explain, invocation);

  CLI::App& bench = *app.add_subcommand("bench", "Time a kernel on random inputs");
  addCall(bench, invocation);
  addDevice(bench, invocation);
  bench.add_flag("--json", invocation.json, "Print one JSON object");
}

ExitStatus dispatch(int argc, char** argv) {
  CLI::App app("Compiles and runs nd-kernels on a GPU or a CPU.", "ndkc");
  app.set_version_flag("--version", "ndkc " NDK_VERSION);
  app.require_subcommand(0, 1);
  Invocation invocation;
  addCommands(app, invocation);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return kSuccess;
  } catch (const CLI::ParseError& error) {
    throw UsageError(error.what());
  }
  if (app.get_subcommands().empty()) {
    throw UsageError("a command is needed: check, compile, run, explain or bench");
  }
  if (app.got_subcommand("check")) return check(invocation) ? kSuccess : kFailure;
  if (app.got_subcommand("compile")) compile(invocation);
  if (app.got_subcommand("run")) run(invocation);
  if (app.got_subcommand("explain")) explain(invocation);
  if (app.got_subcommand("bench")) bench(invocation);
  return kSuccess;
}

}  // namespace
}  // namespace ndk::cli

int main(int argc, char** argv) {
  using namespace ndk::cli;
  // A write past the limit on file sizes then fails with a message.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return dispatch(argc, argv);
  } catch (const UsageError& error) {
    printError(error);
    printNote("Run `ndkc --help` or `ndkc COMMAND --help` for the usage.");
    return kBadUsage;
  } catch (const std::exception& error) {
    printError(error);
    return kFailure;
  }
}
