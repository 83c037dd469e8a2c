// State of the whole process: targets, LLVM's options and pass plugins.
#include "shim.h"

#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/TargetSelect.h"
#include <mutex>

// Polly, where it is linked into LLVM.
#define HANDLE_EXTENSION(Name) llvm::PassPluginLibraryInfo get##Name##PluginInfo();
#include "llvm/Support/Extension.def"

namespace passdag {

std::atomic<bool> IsHosted;

// The lock `PLUGINS` in `src/ir/locks.rs` guards it.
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

// Passes see the machine that `opt` would make, since its relocation model and level change the
// IR that they produce. Code is position-independent, because `cc` links it so by default.
Expected<std::unique_ptr<TargetMachine>> createMachine(const Session &S, const Triple &Wanted,
                                                       bool ForCode) {
  Triple TT = Wanted;
  std::string Message;
  const Target *T = TargetRegistry::lookupTarget(codegen::getMArch(), TT, Message);
  if (!T)
    return createStringError("this LLVM has no target for `" + TT.str() + "`");
  std::unique_ptr<MCSubtargetInfo> Generic(T->createMCSubtargetInfo(TT, "", ""));
  if (!S.Cpu.empty() && Generic && !Generic->isCPUStringValid(S.Cpu))
    return createStringError("`" + S.Cpu + "` is not a CPU of the target `" + TT.str() + "`");

  TargetOptions Options = codegen::InitTargetOptionsFromCodeGenFlags(TT);
  std::optional<Reloc::Model> Relocation = codegen::getExplicitRelocModel();
  if (ForCode) {
    Relocation = Relocation.value_or(Reloc::PIC_);
    Options.MCOptions.AsmVerbose = true;
    Options.MCOptions.MCUseDwarfDirectory = MCTargetOptions::DefaultDwarfDirectory;
  }
  int Level = S.Level >= 0 ? S.Level : ForCode ? 2 : 0;
  std::unique_ptr<TargetMachine> Machine(
      T->createTargetMachine(TT, S.Cpu, S.Features, Options, Relocation,
                             codegen::getExplicitCodeModel(), CodeGenOptLevel(Level)));
  if (!Machine)
    return createStringError("this LLVM cannot generate code for `" + TT.str() + "`");
  return Machine;
}

extern "C" bool passdag_set_options(const char *const *Arguments, int Count, Sink Error) {
  initializeLlvm();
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
