// Lets a pass try a change to a function, compare the machine code with and without it, and undo it.
#include "shim.h"

#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/MCInst.h"
#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetLoweringObjectFile.h"
#include "llvm/Transforms/Scalar/LoopPassManager.h"
#include "llvm/Transforms/Scalar/LoopRotation.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"
#include "llvm/Transforms/Utils/Cloning.h"

namespace passdag::trial {

// Copies a body into the empty function `To`. Metadata is shared, so a copy of a copy has the
// debug information of the original.
static void cloneBody(Function &From, Function &To, ValueToValueMapTy &Map,
                      ValueMaterializer *Globals) {
  for (Argument &A : From.args())
    Map[&A] = To.getArg(A.getArgNo());
  for (BasicBlock &Block : From)
    Map[&Block] = CloneBasicBlock(&Block, Map, "", &To, nullptr, false);
  DenseMap<DIAssignID *, DIAssignID *> Assignments;
  for (Instruction &I : instructions(To)) {
    RemapInstruction(&I, Map, RF_NoModuleLevelChanges, nullptr, Globals);
    RemapDbgRecordRange(To.getParent(), I.getDbgRecordRange(), Map,
                        RF_NoModuleLevelChanges | RF_IgnoreMissingLocals, nullptr, Globals);
    // A shared ID would let passes on one function reach the debug records of the other.
    at::remapAssignID(Assignments, I);
  }
  To.setAttributes(From.getAttributes());
  if (From.hasPersonalityFn())
    To.setPersonalityFn(
        MapValue(From.getPersonalityFn(), Map, RF_NoModuleLevelChanges, nullptr, Globals));

  // Later passes walk use lists, so the copy gets the same order of uses.
  auto OrderUses = [&](Value &Old) {
    if (!Old.hasNUsesOrMore(2))
      return;
    SmallDenseMap<const Use *, unsigned, 16> Ranks;
    for (Use &U : Old.uses())
      if (Value *Reader = Map.lookup(U.getUser()))
        Ranks.try_emplace(&cast<User>(Reader)->getOperandUse(U.getOperandNo()), Ranks.size());
    Map[&Old]->sortUseList(
        [&](const Use &A, const Use &B) { return Ranks.lookup(&A) < Ranks.lookup(&B); });
  };
  for_each(From.args(), OrderUses);
  for_each(From, OrderUses);
  for_each(instructions(From), OrderUses);
}

// A function in a module of its own, which declares the globals that it names.
struct Copy final : ValueMaterializer {
  explicit Copy(Function &From) : M("trial", From.getContext()) {
    M.setTargetTriple(From.getParent()->getTargetTriple());
    M.setDataLayout(From.getDataLayout());
    F = Function::Create(From.getFunctionType(), GlobalValue::ExternalLinkage,
                         From.getAddressSpace(), From.getName(), &M);
    F->setCallingConv(From.getCallingConv());
    ValueToValueMapTy Map;
    cloneBody(From, *F, Map, this);
  }

  Value *materialize(Value *V) override {
    auto *Real = dyn_cast<GlobalValue>(V);
    if (!Real)
      return nullptr;
    GlobalValue *Declared;
    if (auto *Callee = dyn_cast<Function>(Real)) {
      Function *New = Function::Create(Callee->getFunctionType(), GlobalValue::ExternalLinkage,
                                       Real->getAddressSpace(), Real->getName(), &M);
      New->setAttributes(Callee->getAttributes());
      New->setCallingConv(Callee->getCallingConv());
      Declared = New;
    } else {
      Type *Of = isa<GlobalVariable>(Real) ? Real->getValueType() : Type::getInt8Ty(M.getContext());
      auto *New = new GlobalVariable(M, Of, false, GlobalValue::ExternalLinkage, nullptr,
                                     Real->getName(), nullptr, Real->getThreadLocalMode(),
                                     Real->getAddressSpace());
      if (auto *Variable = dyn_cast<GlobalVariable>(Real)) {
        New->setAlignment(Variable->getAlign());
        New->setConstant(Variable->isConstant());
      }
      Declared = New;
    }
    Declared->setDSOLocal(Real->isDSOLocal());
    Globals.emplace_back(Declared, Real);
    return Declared;
  }

  Module M;
  Function *F;
  uint64_t Hash = 0;
  SmallVector<std::pair<GlobalValue *, WeakTrackingVH>> Globals;
};

// Mirrored by `MachineInstruction` in `src/ir/trial.rs`, where the fields are explained.
struct InstructionView {
  const BasicBlock *Blocks[2];
  const void *Base;
  int64_t Offset;
  uint32_t Size, Number, MicroOps, IssueWidth, Latency, LoadLatency;
  uint32_t Reads[8], Writes[4];
  uint16_t Resources[16], Hundredths[16];
  bool Loads, Stores, IsMove, IsCall;
};

struct Listing {
  void *Context;
  void (*Add)(void *, size_t Processor, const InstructionView *);
};

// The last pass of code generation, which describes each instruction to Rust.
struct Describe final : MachineFunctionPass {
  static inline char ID = 0;
  Describe() : MachineFunctionPass(ID) {}

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    for (MachineBasicBlock &Block : MF)
      for (MachineInstr &MI : Block) {
        if (MI.isMetaInstruction())
          continue;
        InstructionView View = operands(MI);
        for (size_t Index = 0; Index != Processors.size(); ++Index) {
          InstructionView Timed = View;
          time(MI, *Processors[Index], Timed);
          Out.Add(Out.Context, Index, &Timed);
        }
      }
    return false;
  }

  static InstructionView operands(MachineInstr &MI) {
    InstructionView View{};
    MachineBasicBlock &Block = *MI.getParent();
    View.Number = Block.getNumber();
    View.Blocks[0] = View.Blocks[1] = Block.getBasicBlock();
    if (!Block.getBasicBlock() && !Block.pred_empty() && !Block.succ_empty()) {
      View.Blocks[0] = (*Block.pred_begin())->getBasicBlock();
      View.Blocks[1] = (*Block.succ_begin())->getBasicBlock();
    }
    const TargetRegisterInfo &Registers = *MI.getMF()->getSubtarget().getRegisterInfo();
    size_t Reads = 0, Writes = 0;
    for (MachineOperand &Operand : MI.operands()) {
      if (!Operand.isReg() || !Operand.getReg() || Operand.isUndef())
        continue;
      Register Reg = Operand.getReg();
      // Registers that overlap, such as xmm0 and ymm0, share their first unit.
      uint32_t Name = Reg.isPhysical() ? uint32_t(*Registers.regunits(Reg).begin()) + 1 : Reg.id();
      if (Operand.isDef() && Writes < std::size(View.Writes))
        View.Writes[Writes++] = Name;
      else if (Operand.isUse() && Reads < std::size(View.Reads))
        View.Reads[Reads++] = Name;
    }
    View.Loads = MI.mayLoad();
    View.Stores = MI.mayStore();
    View.IsMove = MI.isMoveReg();
    View.IsCall = MI.isCall();
    if (!MI.memoperands_empty()) {
      const MachineMemOperand &Access = *MI.memoperands().front();
      View.Base = Access.getPseudoValue();
      View.Offset = Access.getOffset();
      if (const Value *Pointer = Access.getValue()) {
        int64_t Offset = 0;
        View.Base = GetPointerBaseWithConstantOffset(Pointer, Offset, MI.getMF()->getDataLayout());
        View.Offset += Offset;
      }
      if (Access.getSize().hasValue())
        View.Size = Access.getSize().getValue().getKnownMinValue();
    }
    return View;
  }

  static void time(MachineInstr &MI, const MCSubtargetInfo &Processor, InstructionView &View) {
    const MCSchedModel &Model = Processor.getSchedModel();
    View.IssueWidth = std::max(Model.IssueWidth, 1u);
    View.MicroOps = View.Latency = 1;
    if (!Model.hasInstrSchedModel())
      return;
    const MCSchedClassDesc *Class = Model.getSchedClassDesc(MI.getDesc().getSchedClass());
    if (Class->isVariant()) {
      // The variants of a class are told apart by registers and immediates.
      MCInst Lowered;
      Lowered.setOpcode(MI.getOpcode());
      for (MachineOperand &Operand : MI.explicit_operands())
        Lowered.addOperand(Operand.isReg() ? MCOperand::createReg(Operand.getReg().id())
                                           : MCOperand::createImm(Operand.isImm() ? Operand.getImm() : 1));
      for (unsigned Number = MI.getDesc().getSchedClass(); Number && Class->isVariant();) {
        Number = Processor.resolveVariantSchedClass(
            Number, &Lowered, MI.getMF()->getTarget().getMCInstrInfo(), Model.getProcessorID());
        Class = Model.getSchedClassDesc(Number);
      }
    }
    if (!Class->isValid() || Class->isVariant())
      return;
    View.MicroOps = Class->NumMicroOps;
    View.Latency = std::max(MCSchedModel::computeInstrLatency(Processor, *Class), 0);
    if (View.Loads)
      for (const MCReadAdvanceEntry &Early : Processor.getReadAdvanceEntries(*Class))
        View.LoadLatency = std::max<int>(View.LoadLatency, Early.Cycles);
    size_t Count = 0;
    for (const MCWriteProcResEntry &Use : make_range(Processor.getWriteProcResBegin(Class),
                                                     Processor.getWriteProcResEnd(Class))) {
      unsigned Units = std::max(Model.getProcResource(Use.ProcResourceIdx)->NumUnits, 1u);
      if (Count == std::size(View.Resources))
        break;
      View.Resources[Count] = Use.ProcResourceIdx;
      View.Hundredths[Count++] = std::min(100u * Use.ReleaseAtCycle / Units, 60000u);
    }
  }

  SmallVector<const MCSubtargetInfo *> Processors;
  Listing Out;
};

// The late passes of -O3 and a code generator. They are built once for all functions of a module.
struct BackEnd {
  explicit BackEnd(const TargetMachine &Like) {
    // The machine of `opt`, and of a session, may be one that does not optimize.
    TargetOptions Options = Like.Options;
    Options.EnableFastISel = Options.EnableGlobalISel = false;
    const Triple &TT = Like.getTargetTriple();
    TM.reset(Like.getTarget().createTargetMachine(
        TT, Like.getTargetCPU(), Like.getTargetFeatureString(), Options, Like.getRelocationModel(),
        std::nullopt, CodeGenOptLevel::Default));

    PipelineTuningOptions Tuning;
    Tuning.LoopVectorization = Tuning.SLPVectorization = true;
    PassBuilder &B = Builder.emplace(TM.get(), Tuning);
    B.registerModuleAnalyses(MAM);
    B.registerCGSCCAnalyses(CGAM);
    B.registerFunctionAnalyses(FAM);
    B.registerLoopAnalyses(LAM);
    B.crossRegisterProxies(LAM, FAM, CGAM, MAM);
    Late.addPass(createFunctionToLoopPassAdaptor(LoopRotatePass()));
    B.addVectorPasses(OptimizationLevel::O3, Late, ThinOrFullLTOPhase::None);
    Late.addPass(SimplifyCFGPass());

    Generator.add(new TargetLibraryInfoWrapperPass(TargetLibraryInfoImpl(TT, Options.VecLib)));
    Generator.add(new RuntimeLibraryInfoWrapper(TT, Options.ExceptionModel, Options.FloatABIType,
                                                Options.EABIVersion, Options.MCOptions.ABIName,
                                                Options.VecLib));
    TargetPassConfig *Config = TM->createPassConfig(Generator);
    if (!Config)
      return;
    Config->setDisableVerify(true);
    Generator.add(Config);
    Generator.add(Info = new MachineModuleInfoWrapperPass(TM.get()));
    if (Config->addISelPasses())
      return;
    Config->addMachinePasses();
    Config->setInitialized();
    Generator.add(Last = new Describe);
    Generator.add(createFreeMachineFunctionPass());
  }

  std::unique_ptr<TargetMachine> TM;
  std::optional<PassBuilder> Builder;
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
  FunctionPassManager Late;
  legacy::PassManager Generator;
  MachineModuleInfoWrapperPass *Info = nullptr;
  // Null if the target cannot generate code.
  Describe *Last = nullptr;
  StringMap<std::unique_ptr<MCSubtargetInfo>> Processors;
};

// Keeps a function's saved versions in LLVM's cache, so that they are freed with the function.
struct Checkpoints : AnalysisInfoMixin<Checkpoints> {
  static inline AnalysisKey Key;

  struct Result {
    bool invalidate(Function &, const PreservedAnalyses &, FunctionAnalysisManager::Invalidator &) {
      return false;
    }

    std::unique_ptr<BackEnd> *Shared;
    SmallVector<std::unique_ptr<Copy>, 2> Saved;
  };

  Result run(Function &, FunctionAnalysisManager &) { return {&Shared, {}}; }

  std::unique_ptr<BackEnd> Shared;
};

static Checkpoints::Result &checkpoints(Session *S, Function *F) {
  S->FAM->registerPass([] { return Checkpoints(); });
  return S->FAM->getResult<Checkpoints>(*F);
}

// Drops the remarks and warnings about a copy, which is not the user's code.
struct Silence {
  struct Handler final : DiagnosticHandler {
    bool handleDiagnostics(const DiagnosticInfo &) override { return true; }
  };

  explicit Silence(LLVMContext &Context) : Context(Context), Old(Context.getDiagnosticHandler()) {
    Context.setDiagnosticHandler(std::make_unique<Handler>());
  }
  ~Silence() { Context.setDiagnosticHandler(std::move(Old), true); }

  LLVMContext &Context;
  std::unique_ptr<DiagnosticHandler> Old;
};

extern "C" void passdag_push_checkpoint(Session *S, Function *F, uint64_t Hash) {
  checkpoints(S, F).Saved.emplace_back(std::make_unique<Copy>(*F))->Hash = Hash;
}

extern "C" bool passdag_first_checkpoint(Session *S, Function *F, uint64_t *Hash) {
  auto &Saved = checkpoints(S, F).Saved;
  *Hash = Saved.empty() ? 0 : Saved[0]->Hash;
  return !Saved.empty();
}

extern "C" void passdag_clear_checkpoints(Session *S, Function *F) { checkpoints(S, F).Saved.clear(); }

// Gives `F` the body of its first checkpoint, unless a global that the body names is gone.
extern "C" bool passdag_roll_back(Session *S, Function *F) {
  auto &Saved = checkpoints(S, F).Saved;
  if (Saved.empty())
    return false;
  ValueToValueMapTy Map;
  for (auto &[Declared, Real] : Saved[0]->Globals) {
    if (!Real)
      return false;
    Map[Declared] = Real;
  }
  for (BasicBlock &Block : *F)
    Block.dropAllReferences();
  while (!F->empty())
    F->begin()->eraseFromParent();
  cloneBody(*Saved[0]->F, *F, Map, nullptr);
  return true;
}

// A copy of `F` or of its last checkpoint, after the late passes of -O3. It is null without a target.
extern "C" Copy *passdag_optimize_copy(Session *S, Function *F, bool OfCheckpoint) {
  Checkpoints::Result &State = checkpoints(S, F);
  if (!S->Builder->TM || (OfCheckpoint && State.Saved.empty()))
    return nullptr;
  if (!*State.Shared)
    *State.Shared = std::make_unique<BackEnd>(*S->Builder->TM);
  BackEnd &B = **State.Shared;
  if (!B.Last)
    return nullptr;
  auto *C = new Copy(OfCheckpoint ? *State.Saved.back()->F : *F);
  stripDebugInfo(*C->F);
  Silence Quiet(F->getContext());
  B.Late.run(*C->F, B.FAM);
  B.LAM.clear();
  B.FAM.clear();
  B.MAM.clear();
  return C;
}

extern "C" Function *passdag_copy_function(Copy *C) { return C->F; }
extern "C" void passdag_free_copy(Copy *C) { delete C; }

// `C` is a copy of `F`. An unknown name of a processor stands for the target's default.
extern "C" void passdag_generate_copy(Session *S, Function *F, Copy *C, const Text *Names,
                                      size_t Count, Listing Out) {
  BackEnd &B = **checkpoints(S, F).Shared;
  B.Last->Out = Out;
  B.Last->Processors.clear();
  for (Text Name : ArrayRef(Names, Count)) {
    auto &Processor = B.Processors[Name.ref()];
    if (!Processor) {
      bool IsKnown = B.TM->getMCSubtargetInfo()->isCPUStringValid(Name.ref());
      Processor.reset(B.TM->getTarget().createMCSubtargetInfo(
          B.TM->getTargetTriple(), IsKnown ? Name.ref() : B.TM->getTargetCPU(), ""));
    }
    B.Last->Processors.push_back(Processor.get());
  }
  Silence Quiet(F->getContext());
  C->M.setDataLayout(B.TM->createDataLayout());
  B.TM->getObjFileLowering()->Initialize(B.Info->getMMI().getContext(), *B.TM);
  B.Generator.run(C->M);
}

extern "C" bool passdag_has_feature(Session *S, Function *F, Text Name) {
  const TargetSubtargetInfo *Subtarget = S->Builder->TM ? S->Builder->TM->getSubtargetImpl(*F) : nullptr;
  return Subtarget && any_of(Subtarget->getAllProcessorFeatures(), [&](const SubtargetFeatureKV &Each) {
           return Name.ref() == Each.Key && Subtarget->hasFeature(Each.Value);
         });
}

// Bit 0 says that the session's pipelines vectorize loops, and bit 1 straight-line code.
extern "C" unsigned passdag_enabled_vectorizers(Session *S) {
  return S->Builder->PTO.LoopVectorization | S->Builder->PTO.SLPVectorization << 1;
}

} // namespace passdag::trial
