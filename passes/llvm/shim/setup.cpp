// State of the whole process: targets, LLVM's options and pass plugins.
#include "shim.h"

#include "llvm/ADT/Statistic.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/Pass.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Support/Timer.h"
#include <mutex>

// Polly, where it is linked into LLVM.
#define HANDLE_EXTENSION(Name) llvm::PassPluginLibraryInfo get##Name##PluginInfo();
#include "llvm/Support/Extension.def"

namespace passdag {

std::atomic<bool> IsHosted;

// The lock `GLOBALS` in `src/ir/locks.rs` guards it.
static std::vector<PassPlugin> Plugins;

// Some of LLVM's fatal errors would exit quietly. An abort lets a crash handler name the pass.
static void abortOnFatalError(void *, const char *Reason, bool) {
  errs() << "LLVM ERROR: " << Reason << "\n";
  abort();
}

void initializeLlvm() {
  static std::once_flag Once;
  std::call_once(Once, [] {
    InitializeAllTargets();
    InitializeAllTargetMCs();
    InitializeAllAsmPrinters();
    InitializeAllAsmParsers();
    codegen::RegisterCodeGenFlags Flags;
    // A host has handlers of its own.
    if (IsHosted)
      return;
    install_fatal_error_handler(abortOnFatalError);
    // These streams abort at exit if a pipe has closed on them. Making them first has them
    // destroyed after the handler runs.
    (void)errs(), (void)outs();
    atexit([] {
      // LLVM's tools print this report as they shut LLVM down, which a library cannot do.
      if (TimePassesIsEnabled)
        TimerGroup::printAll(*CreateInfoOutputFile());
      errs().clear_error();
      outs().flush();
      if (outs().error() == std::errc::broken_pipe)
        outs().clear_error();
    });
  });
}

bool isGiven(StringRef OptionName) {
  cl::Option *Option = cl::getRegisteredOptions().lookup(OptionName);
  return Option && Option->getNumOccurrences() > 0;
}

void registerPlugins(PassBuilder &Builder) {
  for (const PassPlugin &Plugin : Plugins)
    Plugin.registerPassBuilderCallbacks(Builder);
#define HANDLE_EXTENSION(Name) get##Name##PluginInfo().RegisterPassBuilderCallbacks(Builder);
#include "llvm/Support/Extension.def"
}

extern "C" bool passdag_set_options(const char *const *Arguments, int Count, Sink Error) {
  initializeLlvm();
  // LLVM's parser would abort on a malformed pattern.
  for (StringRef Argument : ArrayRef(Arguments, Count)) {
    auto [Name, Pattern] = Argument.ltrim('-').split('=');
    std::string Fault;
    if (Name.starts_with("pass-remarks") && !Pattern.empty() && !Regex(Pattern).isValid(Fault))
      return Error.fail("--" + Name + ": `" + Pattern + "` is not a regular expression: " + Fault);
  }
  SinkStream Messages(Error);
  return cl::ParseCommandLineOptions(Count, Arguments, "", &Messages);
}

extern "C" bool passdag_is_option_given(Text Name) { return isGiven(Name.ref()); }

extern "C" bool passdag_load_plugin(Text Path, Sink Error) {
  initializeLlvm();
  if (any_of(Plugins, [&](const PassPlugin &P) { return P.getFilename() == Path.ref(); }))
    return true;
  Expected<PassPlugin> Plugin = PassPlugin::Load(Path.ref().str());
  if (!Plugin)
    return Error.fail(toString(Plugin.takeError()));
  Plugins.push_back(*Plugin);
  return true;
}

extern "C" void passdag_list_passes(Sink Out) {
  SinkStream Stream(Out);
  PassBuilder().printPassNames(Stream);
}

} // namespace passdag
