// Takes the pipeline that clang or lld has built, so that Rust can run it pass by pass.
//
// A host never shows a plugin its whole pass manager. The first extension point shows the outer
// manager and the last one the inner, so at the last one both are emptied into a `Takeover`, and
// one pass that calls Rust is left in their place.
#include "shim.h"

#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Signals.h"
#include "llvm/Transforms/Coroutines/CoroEarly.h"
#include "llvm/Transforms/IPO/WholeProgramDevirt.h"
#include <csignal>
#include <deque>
#include <mutex>

namespace passdag {

enum class Stage : int { Compile, PreLink, Link };
enum class Declined : int { ThinLink, FatObject, CustomPipeline };

// The state of one of the host's pass builders. A ThinLTO link has one for each thread.
struct Takeover {
  PassBuilder *Host;
  // The manager of the first extension point, until the last one comes.
  ModulePassManager *Outer = nullptr;
  ModulePassManager Passes = ModulePassManager();
  OptimizationLevel Level = {};
  ThinOrFullLTOPhase Phase = ThinOrFullLTOPhase::None;
  // The class names of the passes after the last extension point that `Passes` has copies of.
  std::deque<StringRef> Tail = {};
  bool IsTaken = false, IsDeclined = false, HasRun = false;
  // The halves of what must run whatever the user's passes are, once they have been built.
  std::optional<std::pair<ModulePassManager, ModulePassManager>> Essentials = {};
  // The text of the passes that the session's parser was last given.
  std::string Printed = {};

  bool isLink() const { return Phase == ThinOrFullLTOPhase::FullLTOPostLink; }
};

struct Successor {
  // Says whether the job succeeded. A failure has been reported already.
  bool (*Run)(Takeover *, Module *, ModuleAnalysisManager *, PassBuilder *);
  void (*Decline)(Declined);
};

// Ends the host as its own fatal errors do, so that it removes its unfinished output.
extern "C" [[noreturn]] void passdag_abandon_host() {
  // The failure has been reported, so clang's request for a bug report would mislead.
  if (CrashRecoveryContext *Recovery = CrashRecoveryContext::GetCurrent())
    Recovery->DumpStackAndCleanupOnFailure = false;
  sys::RunInterruptHandlers();
  sys::Process::Exit(1, true);
}

namespace takeover {

std::atomic<bool> AbortsOnFatalError;

// An abort lets a crash handler name the pass. LLVM cannot give the host's handler back, so later
// errors are reported in the words and with the status that clang would use.
void onFatalError(void *, const char *Reason, bool IsCrash) {
  errs() << "fatal error: error in backend: " << Reason << "\n";
  if (AbortsOnFatalError)
    abort();
  sys::RunInterruptHandlers();
  sys::Process::Exit(IsCrash ? 70 : 1);
}

// Gives the host its crash handlers back when it goes out of scope.
class SavedCrashHandlers {
public:
  SavedCrashHandlers() {
    sigaltstack(nullptr, &Stack);
    for (auto [Signal, Action] : zip(Signals, Actions))
      sigaction(Signal, nullptr, &Action);
  }
  ~SavedCrashHandlers() {
    sigaltstack(&Stack, nullptr);
    for (auto [Signal, Action] : zip(Signals, Actions))
      sigaction(Signal, &Action, nullptr);
  }

private:
  static constexpr int Signals[] = {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGTRAP};
  struct sigaction Actions[std::size(Signals)];
  stack_t Stack;
};

// LLVM's timers and printers ignore a pass whose name ends in `PassManager`.
struct HostedPassManager : PassInfoMixin<HostedPassManager> {
  std::shared_ptr<Takeover> T;
  const Successor *Code;

  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &MAM) {
    bool Succeeded = [&] {
      SavedCrashHandlers Saved;
      return Code->Run(T.get(), &M, &MAM, T->Host);
    }();
    if (!Succeeded)
      passdag_abandon_host();
    T->HasRun = true;
    AbortsOnFatalError = false;
    // The session has invalidated the host's results after each pass.
    return PreservedAnalyses::all();
  }

  void printPipeline(raw_ostream &Out, function_ref<StringRef(StringRef)> Names) {
    // The host prints its own tail.
    ListSeparator Comma(",");
    for (auto &Pass : drop_end(T->Passes.Passes, std::min(T->Tail.size(), T->Passes.Passes.size()))) {
      Out << Comma;
      Pass->printPipeline(Out, Names);
    }
  }
};

// Moves the passes of `From` at `First` and up to `Last` to the end of `To`.
void transfer(ModulePassManager &To, ModulePassManager &From, size_t First = 0,
              size_t Last = SIZE_MAX) {
  auto Begin = From.Passes.begin() + First;
  auto End = From.Passes.begin() + std::min(Last, From.Passes.size());
  std::move(Begin, End, std::back_inserter(To.Passes));
  From.Passes.erase(Begin, End);
}

// The index of the first pass of this class, or else the number of passes.
size_t position(ModulePassManager &Passes, StringRef ClassName) {
  auto Found = find_if(Passes.Passes, [&](auto &Pass) { return Pass->name() == ClassName; });
  return Found - Passes.Passes.begin();
}

// The pass as text, with the names of classes in place of those of passes.
std::string classesIn(ModulePassObject &Pass) {
  std::string Text;
  raw_string_ostream Out(Text);
  Pass.printPipeline(Out, [](StringRef ClassName) { return ClassName; });
  return Text;
}

// A few optimizations follow the last extension point, where no plugin can reach them. They depend
// only on the builder's settings, so a second builder makes equal ones, and the host's are skipped.
void copyTail(Takeover &T) {
  PassBuilder Twin(T.Host->TM, T.Host->PTO, T.Host->PGOOpt);
  Twin.registerOptimizerLastEPCallback([](auto &Before, auto...) { Before.Passes.clear(); });
  ModulePassManager Tail = Twin.buildModuleOptimizationPipeline(T.Level, T.Phase);
  for (auto &Pass : Tail.Passes) {
    // The host's own cannot be skipped, and the order must hold.
    if (Pass->isRequired())
      break;
    T.Tail.push_back(Pass->name());
    T.Passes.Passes.push_back(std::move(Pass));
  }
}

void take(const std::shared_ptr<Takeover> &T, const Successor *Code, ModulePassManager &Inner,
          OptimizationLevel Level, ThinOrFullLTOPhase Phase) {
  T->IsTaken = true;
  T->Level = Level;
  T->Phase = Phase;
  transfer(T->Passes, *T->Outer);
  if (&Inner != T->Outer) {
    transfer(T->Passes, Inner);
    copyTail(*T);
  }
  Inner.addPass(HostedPassManager{{}, T, Code});
}

// The host runs these itself after the last extension point.
ModulePassManager withoutRequiredTail(ModulePassManager Passes) {
  erase_if(Passes.Passes, [](auto &Pass) {
    return Pass->name() == "CanonicalizeAliasesPass" || Pass->name() == "NameAnonGlobalPass" ||
           classesIn(*Pass) == "function(AnnotationRemarksPass)";
  });
  return Passes;
}

// The host's builder with all its extensions, such as sanitizers, but without `join`'s own.
PassBuilder extendedBuilder(const Takeover &T) {
  PassBuilder Builder = *T.Host;
  Builder.OptimizerLastEPCallbacks.pop_back_n(!T.isLink());
  Builder.FullLinkTimeOptimizationLastEPCallbacks.pop_back_n(T.isLink());
  return Builder;
}

// The link's summary, which says what the other modules and the linker need of this one.
ModuleSummaryIndex *summary(Takeover &T) {
  for (auto &Pass : T.Passes.Passes)
    if (auto *Devirt = passAs<WholeProgramDevirtPass>(*Pass, "WholeProgramDevirtPass"))
      return Devirt->ExportSummary;
  return nullptr;
}

// What the host would run if its flags named another level.
ModulePassManager atLevel(Takeover &T, OptimizationLevel Level) {
  if (Level == T.Level)
    return std::exchange(T.Passes, ModulePassManager());
  PassBuilder Builder = extendedBuilder(T);
  if (T.isLink())
    return withoutRequiredTail(Builder.buildLTODefaultPipeline(Level, summary(T)));
  if (T.Phase == ThinOrFullLTOPhase::ThinLTOPreLink)
    return withoutRequiredTail(Builder.buildThinLTOPreLinkDefaultPipeline(Level));
  return withoutRequiredTail(Builder.buildPerModuleDefaultPipeline(Level, T.Phase));
}

// LLVM's pipeline for -O0 is exactly what the flags ask for besides optimization. Its extensions
// are told `Level`, since some add nothing at -O0.
ModulePassManager unoptimized(Takeover &T, OptimizationLevel Level) {
  PassBuilder Builder = extendedBuilder(T);
  auto Tell = [&](auto &...Lists) {
    auto TellEach = [&](auto &Callbacks) {
      for (auto &Callback : Callbacks)
        Callback = [Callback, Level](auto &Passes, OptimizationLevel, auto... Rest) {
          Callback(Passes, Level, Rest...);
        };
    };
    (TellEach(Lists), ...);
  };
  Tell(Builder.PipelineStartEPCallbacks, Builder.PipelineEarlySimplificationEPCallbacks,
       Builder.CGSCCOptimizerLateEPCallbacks, Builder.LateLoopOptimizationsEPCallbacks,
       Builder.LoopOptimizerEndEPCallbacks, Builder.ScalarOptimizerLateEPCallbacks,
       Builder.OptimizerEarlyEPCallbacks, Builder.VectorizerStartEPCallbacks,
       Builder.VectorizerEndEPCallbacks, Builder.OptimizerLastEPCallbacks,
       Builder.FullLinkTimeOptimizationEarlyEPCallbacks,
       Builder.FullLinkTimeOptimizationLastEPCallbacks);
  return withoutRequiredTail(
      T.isLink() ? Builder.buildLTODefaultPipeline(OptimizationLevel::O0, summary(T))
                 : Builder.buildO0DefaultPipeline(OptimizationLevel::O0, T.Phase));
}

bool declares(const Module &M, StringRef Prefix) {
  return any_of(M, [&](const Function &F) { return F.getName().starts_with(Prefix); });
}

// Whether the pass is one that every pipeline has, and that finds nothing to do in `M`.
bool isNeedless(ModulePassObject &Pass, const Module &M) {
  auto AnyHas = [&](auto Attribute) {
    return any_of(M, [&](const Function &F) { return F.hasFnAttribute(Attribute); });
  };
  std::string Classes = classesIn(Pass);
  if (Classes == "function(EntryExitInstrumenterPass<>)")
    return !AnyHas("instrument-function-entry") && !AnyHas("instrument-function-exit");
  if (Classes == "function(LowerAllowCheckPass<>)")
    return !declares(M, "llvm.allow.");
  if (Pass.name() == "AllocTokenPass")
    return !declares(M, "llvm.alloc.token.") && !AnyHas(Attribute::SanitizeAllocToken);
  return Pass.name() == "CoroConditionalWrapper" && !declares(M, "llvm.coro.");
}

// Moves the passes that write or read a context-sensitive profile, which come late in a pipeline.
void transferProfilePasses(ModulePassManager &To, ModulePassManager &From) {
  for (auto &Pass : From.Passes)
    if (Pass->name().starts_with("PGOInstrumentation") ||
        Pass->name() == "InstrProfilingLoweringPass")
      To.Passes.push_back(std::move(Pass));
  From.Passes.clear();
}

// Splits what the flags ask for into the passes before the user's and those after them. With
// `Optimizes` false, the user has none.
void splitEssentials(Takeover &T, const Module &M, bool Optimizes) {
  auto &[Before, After] = T.Essentials.emplace();
  ModulePassManager Rest = unoptimized(T, Optimizes ? T.Level : OptimizationLevel::O0);
  erase_if(Rest.Passes, [&](auto &Pass) { return isNeedless(*Pass, M); });
  transfer(Before, Rest, 0, position(Rest, T.isLink() ? "LowerTypeTestsPass" : "AlwaysInlinerPass"));
  if (declares(M, "llvm.coro."))
    Before.addPass(CoroEarlyPass());

  const std::optional<PGOOptions> &Profile = T.Host->PGOOpt;
  bool HasProfile = Profile && (Profile->Action || Profile->CSAction ||
                                !Profile->MemoryProfile.empty());
  if (HasProfile && T.Level != OptimizationLevel::O0 && (Optimizes || Profile->CSAction)) {
    // A profile fits only the code that it was made from, so the host's passes up to that point
    // stay. Profiles are then the same with and without passdag.
    if (!T.isLink()) {
      Before.Passes.clear();
      transfer(Before, T.Passes, 0, position(T.Passes, "AlwaysInlinerPass"));
    }
    transferProfilePasses(After, T.Passes);
  }
  transfer(After, Rest);
}

// The level that a part of the host's passes is named after.
OptimizationLevel levelNamed(const Takeover &T, StringRef Part) {
  return StringSwitch<OptimizationLevel>(Part)
      .Case("own", T.Level)
      .Case("O1", OptimizationLevel::O1)
      .Case("O2", OptimizationLevel::O2)
      .Case("O3", OptimizationLevel::O3)
      .Case("Os", OptimizationLevel::Os)
      .Case("Oz", OptimizationLevel::Oz)
      .Default(OptimizationLevel::O0);
}

// Pass objects like the host's, for the machine of another thread. They may go on for longer.
ModulePassManager forThread(Takeover &T, StringRef Part, TargetMachine *Machine) {
  // The host's extensions were not written to run on several threads.
  static std::mutex Building;
  std::lock_guard Lock(Building);
  PassBuilder Builder = extendedBuilder(T);
  Builder.TM = Machine;
  OptimizationLevel Level = levelNamed(T, Part);
  if (T.isLink())
    return Builder.buildLTODefaultPipeline(Level, nullptr);
  if (T.Phase == ThinOrFullLTOPhase::ThinLTOPreLink)
    return Builder.buildThinLTOPreLinkDefaultPipeline(Level);
  return Builder.buildPerModuleDefaultPipeline(Level, T.Phase);
}

// The object that isolated jobs have made of the module as it is now, if any.
thread_local std::optional<std::string> ReadyObject;

// The passes that the name `host PART` stands for. Each part can be had once.
ModulePassManager part(Takeover &T, const Module &M, StringRef Part) {
  if (Part == "own")
    return atLevel(T, T.Level);
  if (Part == "before" || Part == "before-nothing") {
    splitEssentials(T, M, Part == "before");
    return std::move(T.Essentials->first);
  }
  if (Part.consume_front("after")) {
    ModulePassManager After = std::move(T.Essentials.value().second);
    // Only code generation needs these, and IR that is written may be optimized later.
    if (Part == "-for-ir")
      erase_if(After.Passes, [](auto &Pass) {
        return Pass->name() == "AlwaysInlinerPass" || Pass->name() == "CoroConditionalWrapper";
      });
    return After;
  }
  return atLevel(T, levelNamed(T, Part));
}

std::string without(StringRef Whole, StringRef Part) {
  auto [Head, Tail] = Whole.split(Part);
  return (Head + Tail).str();
}

// The host's handler, but for errors in file-level assembly, which become one warning.
struct TolerantHandler : DiagnosticHandler {
  explicit TolerantHandler(std::unique_ptr<DiagnosticHandler> Host) : Host(std::move(Host)) {}

  bool handleDiagnostics(const DiagnosticInfo &Info) override {
    if (Info.getKind() != DK_SrcMgr || Info.getSeverity() != DS_Error)
      return Host->handleDiagnostics(Info);
    if (!std::exchange(HasWarned, true))
      errs() << "warning: the bitcode's symbol table may lack what the module's assembly defines: "
             << cast<DiagnosticInfoSrcMgr>(Info).getSMDiag().getMessage() << "\n";
    return true;
  }
  bool isAnalysisRemarkEnabled(StringRef Pass) const override {
    return Host->isAnalysisRemarkEnabled(Pass);
  }
  bool isMissedOptRemarkEnabled(StringRef Pass) const override {
    return Host->isMissedOptRemarkEnabled(Pass);
  }
  bool isPassedOptRemarkEnabled(StringRef Pass) const override {
    return Host->isPassedOptRemarkEnabled(Pass);
  }
  bool isAnyRemarkEnabled() const override { return Host->isAnyRemarkEnabled(); }

  std::unique_ptr<DiagnosticHandler> Host;
  bool HasWarned = false;
};

} // namespace takeover

extern "C" void passdag_take_over(PassBuilder *Host, const Successor *Code) {
  IsHosted = true;
  auto T = std::make_shared<Takeover>(Takeover{Host});
  // The callback for the last point is registered only now, so that it follows all others.
  Host->registerPipelineStartEPCallback([=](ModulePassManager &Outer, OptimizationLevel) {
    if (std::exchange(T->Outer, &Outer))
      return;
    Host->registerOptimizerLastEPCallback(
        [=](ModulePassManager &Inner, OptimizationLevel Level, ThinOrFullLTOPhase Phase) {
          if (T->IsTaken)
            return Code->Decline(Declined::FatObject);
          takeover::take(T, Code, Inner, Level, Phase);
        });
  });
  Host->registerFullLinkTimeOptimizationEarlyEPCallback(
      [=](ModulePassManager &Outer, OptimizationLevel) {
        if (std::exchange(T->Outer, &Outer))
          return;
        Host->registerFullLinkTimeOptimizationLastEPCallback(
            [=](ModulePassManager &Inner, OptimizationLevel Level) {
              takeover::take(T, Code, Inner, Level, ThinOrFullLTOPhase::FullLTOPostLink);
            });
      });
  Host->registerOptimizerLastEPCallback([=](auto &, auto, ThinOrFullLTOPhase Phase) {
    if (Phase == ThinOrFullLTOPhase::ThinLTOPostLink && !T->Outer)
      Code->Decline(Declined::ThinLink);
  });
  Host->getPassInstrumentationCallbacks()->registerAfterPassCallback(
      [](StringRef ClassName, Any, const PreservedAnalyses &Preserved) {
        // A manager passes on what its earlier passes said.
        if (claimsChange(Preserved) && !ClassName.contains("PassManager"))
          takeover::ReadyObject.reset();
      });
  Host->getPassInstrumentationCallbacks()->registerShouldRunOptionalPassCallback(
      [=](StringRef ClassName, Any) {
        // A pipeline that was parsed from text comes to no extension point.
        if (!T->Outer && !std::exchange(T->IsDeclined, true))
          Code->Decline(Declined::CustomPipeline);
        bool HasRun = T->HasRun && !T->Tail.empty() && T->Tail.front() == ClassName;
        if (HasRun)
          T->Tail.pop_front();
        return !HasRun;
      });
}

// Teaches the session's parser the names `host PART`, and the passes of the host's other plugins.
extern "C" void passdag_offer_host_passes(Session *S, Takeover *T) {
  PassBuilder &Ours = *S->Builder, &Host = *T->Host;
  // Only the host's own pipeline may instrument, or a second `default<O2>` would do it again.
  Ours.PGOOpt.reset();
  // The first name of a class wins, and LLVM's own first name for this one is `ctx-instr-gen`.
  S->Callbacks.addClassToPassName("PGOInstrumentationGen", "pgo-instr-gen");
  for (const auto &[ClassName, Name] : Host.getPassInstrumentationCallbacks()->ClassToPassName)
    S->Callbacks.addClassToPassName(ClassName, Name);
  Ours.ModulePipelineParsingCallbacks = Host.ModulePipelineParsingCallbacks;
  Ours.CGSCCPipelineParsingCallbacks = Host.CGSCCPipelineParsingCallbacks;
  Ours.FunctionPipelineParsingCallbacks = Host.FunctionPipelineParsingCallbacks;
  Ours.LoopPipelineParsingCallbacks = Host.LoopPipelineParsingCallbacks;
  S->OfferHostPipeline = [=](PassBuilder &Builder) {
    Builder.registerPipelineParsingCallback([T, Machine = Builder.TM](StringRef Name, ModulePassManager &Passes,
                                                                     ArrayRef<PassBuilder::PipelineElement>) {
      if (!Name.consume_front("host "))
        return false;
      Passes = takeover::forThread(*T, Name, Machine);
      return true;
    });
  };
  Ours.registerPipelineParsingCallback(
      [=](StringRef Name, ModulePassManager &Passes, ArrayRef<PassBuilder::PipelineElement>) {
        // A space keeps the name out of any pipeline that a user can write.
        if (!Name.consume_front("host "))
          return false;
        Passes = takeover::part(*T, *S->M, Name);
        T->Printed.clear();
        raw_string_ostream Out(T->Printed);
        Passes.printPipeline(Out, [&](StringRef ClassName) { return S->passName(ClassName); });
        return true;
      });
}

extern "C" void passdag_catch_fatal_errors() {
  takeover::AbortsOnFatalError = true;
  remove_fatal_error_handler();
  install_fatal_error_handler(takeover::onFatalError);
}

extern "C" void passdag_leave_object_for_host(Text Object) { takeover::ReadyObject = Object.ref(); }

// clang calls this before it generates code, and does not if the answer is true.
extern "C" bool passdag_write_ready_object(Module *, TargetMachine *, CodeGenFileType Kind,
                                           raw_pwrite_stream *Out) {
  std::optional<std::string> Object = std::exchange(takeover::ReadyObject, std::nullopt);
  if (!Object || Kind != CodeGenFileType::ObjectFile)
    return false;
  *Out << *Object;
  return true;
}

// The command line of `clang -cc1`, without its input and its output. A linker has none.
extern "C" Text passdag_host_command(Session *S) {
  return Text::of(!S->Own && S->Builder->TM ? StringRef(S->Builder->TM->Options.MCOptions.CommandlineArgs) : "");
}

extern "C" Text passdag_host_part_text(Takeover *T) { return Text::of(T->Printed); }

extern "C" Stage passdag_host_stage(Takeover *T) {
  if (T->isLink())
    return Stage::Link;
  return T->Phase == ThinOrFullLTOPhase::None ? Stage::Compile : Stage::PreLink;
}

// The character after the `O` of the host's level.
extern "C" char passdag_host_level(Takeover *T) {
  unsigned Size = T->Level.getSizeLevel();
  return Size ? "sz"[Size - 1] : '0' + T->Level.getSpeedupLevel();
}

extern "C" Text passdag_host_source(Module *M) { return Text::of(M->getSourceFileName()); }

// The CPU, if the host compiles for a GPU. One command then compiles a source several times.
extern "C" Text passdag_host_device(Takeover *T) {
  TargetMachine *Machine = T->Host->TM;
  return Text::of(Machine && Machine->getTargetTriple().isGPU() ? Machine->getTargetCPU() : "");
}

extern "C" void passdag_set_host_code_level(Takeover *T, int Level) {
  if (T->Host->TM)
    T->Host->TM->setOptLevel(CodeGenOptLevel(Level));
}

// Takes `Words` out of each copy of the command line that the flags have the object record.
extern "C" void passdag_forget_words(Takeover *T, Module *M, Text Words) {
  auto Forget = [&](StringRef Line) {
    return MDString::get(M->getContext(), takeover::without(Line, Words.ref()));
  };
  if (NamedMDNode *Lines = M->getNamedMetadata("llvm.commandline"))
    for (unsigned I = 0; I < Lines->getNumOperands(); ++I)
      if (auto *Line = dyn_cast<MDString>(Lines->getOperand(I)->getOperand(0)))
        Lines->setOperand(I, MDNode::get(M->getContext(), Forget(Line->getString())));
  if (NamedMDNode *Units = M->getNamedMetadata("llvm.dbg.cu"))
    for (MDNode *Node : Units->operands())
      if (auto *Unit = cast<DICompileUnit>(Node); Unit->getFlags().contains(Words.ref()))
        for (unsigned I = 0; I < Unit->getNumOperands(); ++I)
          if (Unit->getOperand(I) == Unit->getRawFlags())
            Unit->replaceOperandWith(I, Forget(Unit->getFlags()));
  if (TargetMachine *Machine = T->Host->TM) {
    std::string &Line = Machine->Options.MCOptions.CommandlineArgs;
    Line = takeover::without(Line, Words.ref());
  }
}

extern "C" void passdag_tolerate_assembly_errors(Module *M) {
  LLVMContext &Context = M->getContext();
  if (!M->getModuleInlineAsm().empty())
    Context.setDiagnosticHandler(
        std::make_unique<takeover::TolerantHandler>(Context.getDiagnosticHandler()));
}

// Bitcode without a symbol table, for which LLVM would assemble file-level assembly with no
// target features, and fail.
extern "C" void passdag_snapshot_host(Module *M, Sink Out) {
  SmallVector<char, 0> Bytes;
  BitcodeWriter Writer(Bytes);
  Writer.writeModule(*M, true);
  Writer.writeStrtab();
  Out.Write(Out.Context, {Bytes.data(), Bytes.size()});
}

} // namespace passdag
