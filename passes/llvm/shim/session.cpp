// Sessions: a module with LLVM's analysis managers, either owned or lent by a host.
#include "shim.h"

#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/CommandFlags.h"

namespace passdag {

std::unique_ptr<Session> newOwnedSession() {
  initializeLlvm();
  auto S = std::make_unique<Session>();
  S->Own = std::make_unique<Owned>();
  S->Own->Context.enableDebugTypeODRUniquing();
  S->Own->Context.setDiagnosticHandlerCallBack(collectDiagnostic, S.get(), true);
  return S;
}

// Gives a freshly read module the target machine and analyses that `opt` would.
bool setUpAnalyses(Session &S, Sink Error) {
  Owned &Own = *S.Own;
  S.M = Own.M.get();
  S.MAM = &Own.MAM;
  S.FAM = &Own.FAM;

  const Triple &TT = S.M->getTargetTriple();
  if (TT.getArch()) {
    auto Machine = machineForPasses(S, TT);
    if (!Machine)
      return Error.fail(toString(Machine.takeError()));
    Own.TM = std::move(*Machine);
    Own.TM->setPGOOption(S.Profile);
    checkLayout(S, *Own.TM);
  } else if (TT.getArchName() != "unknown" && !TT.getArchName().empty()) {
    return Error.fail("`" + TT.getArchName() + "` is not an architecture that LLVM knows");
  }

  Own.Instrumentations.emplace(Own.Context, false);
  Own.Instrumentations->registerCallbacks(S.Callbacks, &Own.MAM);
  observe(S, S.Callbacks);
  PassBuilder &Builder =
      S.Builder.emplace(Own.TM.get(), PipelineTuningOptions(), S.Profile, &S.Callbacks);
  registerPlugins(Builder);

  // The first registration of an analysis wins, so these two go before the defaults.
  TargetOptions Options = codegen::InitTargetOptionsFromCodeGenFlags(TT);
  Own.FAM.registerPass(
      [&] { return TargetLibraryAnalysis(TargetLibraryInfoImpl(TT, Options.VecLib)); });
  if (Own.TM)
    Own.MAM.registerPass([&] {
      return RuntimeLibraryAnalysis(TT, Options.ExceptionModel, Options.FloatABIType,
                                    Options.EABIVersion, Options.MCOptions.ABIName, Options.VecLib);
    });
  Builder.registerModuleAnalyses(Own.MAM);
  Builder.registerCGSCCAnalyses(Own.CGAM);
  Builder.registerFunctionAnalyses(Own.FAM);
  Builder.registerLoopAnalyses(Own.LAM);
  Builder.crossRegisterProxies(Own.LAM, Own.FAM, Own.CGAM, Own.MAM);
  // Deleting a function must reach the functions' cache even before any walk over them.
  Own.MAM.getResult<FunctionAnalysisManagerModuleProxy>(*S.M);
  return true;
}

// The builder is a new one, since the host's would put the plugin into our own pipelines again.
static Session *borrow(std::unique_ptr<Session> S, PassInstrumentation Instrumentation,
                       PassBuilder &Host) {
  S->Builder.emplace(Host.TM, Host.PTO, Host.PGOOpt, &S->Callbacks);
  S->HostCallbacks = Instrumentation.Callbacks;
  if (S->HostCallbacks)
    observe(*S, *S->HostCallbacks);
  return S.release();
}

extern "C" Session *passdag_borrow_module(Module *M, ModuleAnalysisManager *MAM,
                                          PassBuilder *Host) {
  auto S = std::make_unique<Session>();
  S->M = M;
  S->MAM = MAM;
  S->FAM = &MAM->getResult<FunctionAnalysisManagerModuleProxy>(*M).getManager();
  return borrow(std::move(S), MAM->getResult<PassInstrumentationAnalysis>(*M), *Host);
}

extern "C" Session *passdag_borrow_function(Function *F, FunctionAnalysisManager *FAM,
                                            PassBuilder *Host) {
  auto S = std::make_unique<Session>();
  S->M = F->getParent();
  S->FAM = FAM;
  S->Only = F;
  return borrow(std::move(S), FAM->getResult<PassInstrumentationAnalysis>(*F), *Host);
}

extern "C" void passdag_free_session(Session *S) {
  if (S->HostCallbacks)
    stopObserving(*S->HostCallbacks);
  delete S;
}

extern "C" Module *passdag_module(Session *S) { return S->M; }
extern "C" ModuleAnalysisManager *passdag_module_analyses(Session *S) { return S->MAM; }
extern "C" FunctionAnalysisManager *passdag_function_analyses(Session *S) { return S->FAM; }
extern "C" TargetMachine *passdag_target_machine(Session *S) { return S->Builder->TM; }
extern "C" PassBuilder *passdag_pass_builder(Session *S) { return &*S->Builder; }
extern "C" bool passdag_ever_changed(Session *S) { return S->EverChanged; }

// The function with a body that follows `F`, or the first if `F` is null.
extern "C" Function *passdag_next_function(Session *S, Function *F) {
  if (S->Only)
    return F ? nullptr : S->Only;
  auto Next = F ? std::next(F->getIterator()) : S->M->begin();
  while (Next != S->M->end() && Next->isDeclaration())
    ++Next;
  return Next == S->M->end() ? nullptr : &*Next;
}

// A new function may reuse the address of a deleted one, but never its identity.
extern "C" uint64_t passdag_function_identity(Session *S, Function *F) {
  auto [Entry, IsNew] = S->Identities.insert({F, S->NextIdentity});
  S->NextIdentity += IsNew;
  return Entry->second;
}

// Attribute lists are unique in their context, so the address stands for the contents.
extern "C" const void *passdag_function_attributes(Function *F) {
  return F->getAttributes().getRawPointer();
}

} // namespace passdag
