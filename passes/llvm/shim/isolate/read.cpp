// Reads pieces. It mirrors `write.cpp`, record by record.
#include "piece.h"

#include "llvm/IR/ConstantRangeList.h"

namespace passdag::isolate {
namespace {

// Has the kind of the remark that it repeats, by which the host's handler tells what it is.
struct RepeatedRemark : DiagnosticInfoIROptimization {
  using DiagnosticInfoIROptimization::DiagnosticInfoIROptimization;
  bool isEnabled() const override { return true; }
};

class Reader {
public:
  Reader(Destination &To, StringRef Piece) : To(To), M(To.M), Context(M.getContext()), In(Piece) {}

  void run() {
    auto Kind = In.number<PieceKind>();
    unsigned Traits = In.number();
    In.number();
    StringRef Name = In.text();
    for (size_t Left = In.number(); Left; --Left) {
      Globals.push_back(M.getNamedValue(In.text()));
      In.number();
    }
    Input Definitions(In.text());
    Input Contents = std::exchange(In, Definitions);
    while (!In.isDone())
      definition();
    In = Contents;
    if (Kind == PieceKind::Header) {
      To.Traits[Name] = Traits;
      return header(Name);
    }
    if (Kind == PieceKind::Environment) {
      M.setTargetTriple(Triple(In.text()));
      M.setDataLayout(In.text());
    }
    while (!In.isDone())
      record();
  }

private:
  Type *type() { return Types[In.number()]; }
  Constant *constant() { return cast_or_null<Constant>(Constants[In.number()]); }
  template <typename T = Metadata> T *metadata() { return cast_or_null<T>(Nodes[In.number()]); }
  template <typename T> T &global() { return *cast<T>(Globals[In.number()]); }

  template <typename T, typename TableT> SmallVector<T *, 8> several(const TableT &Table) {
    SmallVector<T *, 8> Items(In.number());
    for (T *&Item : Items)
      Item = static_cast<T *>(Table[In.number()]);
    return Items;
  }

  ConstantRange range() {
    APInt Lower = In.wide();
    return ConstantRange(Lower, In.wide());
  }

  void definition() {
    switch (In.number<Definition>()) {
    case Definition::Type:
      return Types.push_back(newType());
    case Definition::Attributes:
      return Sets.push_back(newAttributes());
    case Definition::AttributeList: {
      SmallVector<AttributeSet, 8> Parts(In.number());
      for (AttributeSet &Part : Parts)
        Part = Sets[In.number()];
      return Lists.push_back(AttributeList::get(Context, Parts[0], Parts[1], ArrayRef(Parts).drop_front(2)));
    }
    case Definition::Constant:
      return Constants.push_back(newConstant());
    case Definition::String:
      return add(MDString::get(Context, In.text()));
    case Definition::Wrapper:
      return add(ConstantAsMetadata::get(constant()));
    case Definition::Expression:
      return add(DIExpression::get(Context, In.list<uint64_t>()));
    case Definition::Location:
      return location();
    case Definition::Node:
      return node();
    case Definition::Operands: {
      size_t Id = In.number();
      auto Operands = several<Metadata>(Nodes);
      if (!Origins[Id].IsOld)
        for (auto [I, Each] : enumerate(Operands))
          cast<MDNode>(Nodes[Id])->replaceOperandWith(I, Each);
      return;
    }
    case Definition::Blocks: {
      Function &F = global<Function>();
      F.dropAllReferences();
      for (size_t Left = In.number(); Left; --Left)
        BasicBlock::Create(Context, "", &F);
    }
    }
  }

  Type *newType() {
    auto Id = In.number<Type::TypeID>();
    auto Parts = several<Type>(Types);
    if (Id == Type::TargetExtTyID) {
      auto Numbers = In.list<unsigned>();
      return TargetExtType::get(Context, In.text(), Parts, Numbers);
    }
    uint64_t Number = In.number();
    switch (Id) {
    case Type::StructTyID: {
      bool IsOpaque = In.number();
      StringRef Name = In.text();
      if (Name.empty())
        return StructType::get(Context, Parts, Number);
      if (StructType *Old = StructType::getTypeByName(Context, Name))
        return Old;
      return IsOpaque ? StructType::create(Context, Name) : StructType::create(Context, Parts, Name, Number);
    }
    case Type::IntegerTyID:
      return IntegerType::get(Context, Number);
    case Type::PointerTyID:
      return PointerType::get(Context, Number);
    case Type::FunctionTyID:
      return FunctionType::get(Parts[0], ArrayRef(Parts).drop_front(), Number);
    case Type::ArrayTyID:
      return ArrayType::get(Parts[0], Number);
    case Type::FixedVectorTyID:
    case Type::ScalableVectorTyID:
      return VectorType::get(Parts[0], Number, Id == Type::ScalableVectorTyID);
    default:
      return Type::getPrimitiveType(Context, Id);
    }
  }

  AttributeSet newAttributes() {
    SmallVector<Attribute, 16> All(In.number());
    for (Attribute &A : All) {
      auto Kind = In.number<Attribute::AttrKind>();
      if (Kind == Attribute::None) {
        StringRef Key = In.text();
        A = Attribute::get(Context, Key, In.text());
      } else if (Attribute::isIntAttrKind(Kind)) {
        A = Attribute::get(Context, Kind, In.number());
      } else if (Attribute::isTypeAttrKind(Kind)) {
        A = Attribute::get(Context, Kind, type());
      } else if (Attribute::isConstantRangeAttrKind(Kind)) {
        A = Attribute::get(Context, Kind, range());
      } else if (Attribute::isConstantRangeListAttrKind(Kind)) {
        SmallVector<ConstantRange, 2> Ranges;
        for (size_t Left = In.number(); Left; --Left)
          Ranges.push_back(range());
        A = Attribute::get(Context, Kind, Ranges);
      } else {
        A = Attribute::get(Context, Kind);
      }
    }
    return AttributeSet::get(Context, All);
  }

  Value *newConstant() {
    auto Id = In.number<Value::ValueTy>();
    Type *T = type();
    auto Parts = several<Constant>(Constants);
    switch (Id) {
    case Value::ConstantIntVal:
      return ConstantInt::get(T, In.wide());
    case Value::ConstantFPVal:
      return ConstantFP::get(T, APFloat(T->getScalarType()->getFltSemantics(), In.wide()));
    case Value::UndefValueVal:
      return UndefValue::get(T);
    case Value::PoisonValueVal:
      return PoisonValue::get(T);
    case Value::ConstantAggregateZeroVal:
    case Value::ConstantTargetNoneVal:
    case Value::ConstantPointerNullVal:
    case Value::ConstantTokenNoneVal:
      return Constant::getNullValue(T);
    case Value::ConstantDataArrayVal:
    case Value::ConstantDataVectorVal:
      return ConstantDataSequential::getImpl(In.text(), T);
    case Value::ConstantArrayVal:
      return ConstantArray::get(cast<ArrayType>(T), Parts);
    case Value::ConstantStructVal:
      return ConstantStruct::get(cast<StructType>(T), Parts);
    case Value::ConstantVectorVal:
      return ConstantVector::get(Parts);
    case Value::DSOLocalEquivalentVal:
      return DSOLocalEquivalent::get(cast<GlobalValue>(Parts[0]));
    case Value::NoCFIValueVal:
      return NoCFIValue::get(cast<GlobalValue>(Parts[0]));
    case Value::ConstantPtrAuthVal:
      return ConstantPtrAuth::get(Parts[0], cast<ConstantInt>(Parts[1]), cast<ConstantInt>(Parts[2]),
                                  Parts[3], Parts[4]);
    case Value::BlockAddressVal: {
      Function &F = global<Function>();
      return BlockAddress::get(&*std::next(F.begin(), In.number()));
    }
    case Value::ConstantExprVal:
      return newExpression(T, Parts);
    case Value::InlineAsmVal: {
      StringRef Code = In.text(), Constraints = In.text();
      bool HasEffects = In.number(), AlignsStack = In.number();
      auto Dialect = In.number<InlineAsm::AsmDialect>();
      return InlineAsm::get(cast<FunctionType>(T), Code, Constraints, HasEffects, AlignsStack, Dialect,
                            In.number());
    }
    default:
      return &global<GlobalValue>();
    }
  }

  Constant *newExpression(Type *T, ArrayRef<Constant *> Parts) {
    unsigned Opcode = In.number(), Flags = In.number();
    Type *Source = type();
    std::optional<ConstantRange> Range;
    if (In.number())
      Range = range();
    switch (Opcode) {
    case Instruction::GetElementPtr:
      return ConstantExpr::getGetElementPtr(Source, Parts[0], Parts.drop_front(),
                                            GEPNoWrapFlags::fromRaw(Flags), Range);
    case Instruction::ExtractElement:
      return ConstantExpr::getExtractElement(Parts[0], Parts[1]);
    case Instruction::InsertElement:
      return ConstantExpr::getInsertElement(Parts[0], Parts[1], Parts[2]);
    case Instruction::ShuffleVector:
      return ConstantExpr::getShuffleVector(Parts[0], Parts[1], In.list<int>());
    }
    return Instruction::isCast(Opcode) ? ConstantExpr::getCast(Opcode, Parts[0], T)
                                       : ConstantExpr::get(Opcode, Parts[0], Parts[1], Flags);
  }

  // Where an entry of `Nodes` came from.
  struct Origin {
    // The mask that has the real lines of the locations in this scope or file.
    const Mask *Lines = nullptr;
    // Whether it was there before this piece.
    bool IsOld = false;
  };

  void add(Metadata *N, const Mask *Lines = nullptr, bool IsOld = false) {
    Nodes.push_back(N);
    Origins.push_back({Lines, IsOld});
  }

  unsigned line(const Mask *From) {
    unsigned Place = In.number();
    if (!From || To.KeepsLines)
      return Place;
    return Place < From->Lines.size() ? From->Lines[Place] : 0;
  }

  void location() {
    size_t Scope = In.number();
    Metadata *InlinedAt = metadata();
    unsigned Line = line(Origins[Scope].Lines), Column = In.number();
    uint64_t Atom = In.number(), Bits = In.number();
    add(DILocation::getImpl(Context, Line, Column, Nodes[Scope], InlinedAt, Bits & 2, Atom, Bits >> 2,
                            Bits & 1 ? Metadata::Distinct : Metadata::Uniqued));
  }

  void node() {
    unsigned Class = In.number();
    auto Form = In.number<NodeForm>();
    StringRef MaskName = In.text();
    unsigned Place = In.number();
    SmallVector<Metadata *, 16> Operands(In.number());
    const Mask *Lines = nullptr;
    if (Form != NodeForm::Shell)
      for (Metadata *&Each : Operands) {
        size_t Id = In.number();
        Each = Nodes[Id];
        if (isa_and_nonnull<DILocalScope>(Each))
          Lines = Origins[Id].Lines;
      }
    TempMDNode Fields = hasNoFields(Class) ? nullptr : newDebugNode(Class, Operands, Lines);
    if (!MaskName.empty() && To.Masks) {
      const Mask &From = To.Masks->at(MaskName);
      return add(From.Nodes[Place], &From, true);
    }
    MDNode **Slot = nullptr;
    if (!MaskName.empty()) {
      auto &Entry = *To.Made->ByName.try_emplace(MaskName).first;
      MaskName = Entry.getKey();
      Slot = &Entry.getValue()[Place];
      if (*Slot)
        return add(*Slot, nullptr, true);
    }
    auto Storage = Form == NodeForm::Uniqued ? Metadata::Uniqued : Metadata::Distinct;
    auto String = [&](size_t I) { return cast_or_null<MDString>(Operands[I]); };
    MDNode *N;
    if (Class == Metadata::MDTupleKind)
      N = MDTuple::getImpl(Context, Operands, Storage);
    else if (Class == Metadata::DIFileKind)
      N = DIFile::getImpl(Context, String(0), String(1), std::nullopt, String(2), Storage);
    else if (Class == Metadata::DIAssignIDKind)
      N = DIAssignID::getDistinct(Context);
    else if (Form == NodeForm::Uniqued)
      N = MDNode::replaceWithUniqued(std::move(Fields));
    else
      N = MDNode::replaceWithDistinct(std::move(Fields));
    if (Slot)
      To.Made->Names[*Slot = N] = {MaskName, Place};
    else if (isa<DICompileUnit>(N))
      M.getOrInsertNamedMetadata("llvm.dbg.cu")->addOperand(N);
    add(N, Lines);
  }

  // No class of nodes has virtual functions, and zeros are a valid value of each field. So one way
  // to make a node serves them all, where LLVM has a constructor for each.
  TempMDNode newDebugNode(unsigned Class, ArrayRef<Metadata *> Operands, const Mask *Lines) {
    auto Field = [&](auto &Value) {
      using T = std::decay_t<decltype(Value)>;
      if constexpr (std::is_same_v<T, APInt>)
        Value = In.wide();
      else if constexpr (std::is_same_v<T, std::optional<unsigned>>) {
        if (uint64_t Stored = In.number())
          Value = Stored - 1;
      } else
        Value = In.number<T>();
    };
    auto Line = [&](unsigned &Value) { Value = line(Lines); };
    size_t Size = visitFields(Class, nullptr, Field, Line);
    void *Memory = MDNode::operator new(Size, Operands.size(), Metadata::Temporary);
    memset(Memory, 0, Size);
    TempMDNode N(::new (Memory) MDNode(Context, Class, Metadata::Temporary, Operands));
    visitFields(Class, N.get(), Field, Line);
    return N;
  }

  template <typename AttachT> void attached(AttachT Attach) {
    for (size_t Left = In.number(); Left; --Left) {
      unsigned Kind = In.number();
      if (Kind == FixedMetadataKinds)
        Kind = Context.getMDKindID(In.text());
      Attach(Kind, metadata<MDNode>());
    }
  }

  void attachTo(GlobalObject &G) {
    attached([&](unsigned Kind, MDNode *N) { G.addMetadata(Kind, *N); });
  }

  void header(StringRef Name) {
    auto Id = In.number<Value::ValueTy>();
    Type *T = type();
    unsigned Space = In.number();
    auto Linkage = In.number<GlobalValue::LinkageTypes>();
    bool IsEmitted = To.Emitted && To.Emitted->contains(Name);
    GlobalValue *G;
    if (Id == Value::GlobalAliasVal && (IsEmitted || !To.Emitted))
      G = GlobalAlias::create(T, Space, Linkage, Name, &M);
    else if (Id == Value::GlobalIFuncVal && IsEmitted)
      G = GlobalIFunc::create(T, Space, Linkage, Name, nullptr, &M);
    else if (T->isFunctionTy())
      G = Function::Create(cast<FunctionType>(T), Linkage, Space, Name, &M);
    else
      G = new GlobalVariable(M, T, false, Linkage, nullptr, Name, nullptr, GlobalValue::NotThreadLocal, Space);
    G->setVisibility(In.number<GlobalValue::VisibilityTypes>());
    G->setUnnamedAddr(In.number<GlobalValue::UnnamedAddr>());
    G->setDLLStorageClass(In.number<GlobalValue::DLLStorageClassTypes>());
    G->setThreadLocalMode(In.number<GlobalValue::ThreadLocalMode>());
    G->setDSOLocal(In.number());
    if (In.isDone())
      return;

    auto &Object = cast<GlobalObject>(*G);
    Object.setSection(In.text());
    StringRef Group = In.text();
    auto Selection = In.number<Comdat::SelectionKind>();
    if (IsEmitted && !Group.empty()) {
      Object.setComdat(M.getOrInsertComdat(Group));
      Object.getComdat()->setSelectionKind(Selection);
    }
    Object.setAlignment(decodeMaybeAlign(In.number()));
    if (auto *F = dyn_cast<Function>(G)) {
      F->setCallingConv(In.number());
      F->setAttributes(Lists[In.number()]);
      if (StringRef Collector = In.text(); !Collector.empty())
        F->setGC(Collector.str());
    } else {
      auto &V = cast<GlobalVariable>(*G);
      V.setConstant(In.number());
      V.setExternallyInitialized(In.number());
      V.setAttributes(Sets[In.number()]);
      if (unsigned Model = In.number())
        V.setCodeModel(CodeModel::Model(Model - 1));
      bool HasChecks = In.number();
      GlobalValue::SanitizerMetadata Checks;
      Checks.NoAddress = In.number(), Checks.NoHWAddress = In.number();
      Checks.Memtag = In.number(), Checks.IsDynInit = In.number();
      if (HasChecks)
        V.setSanitizerMetadata(Checks);
    }
    attachTo(Object);
  }

  void record() {
    switch (In.number<Record>()) {
    case Record::Function:
      return function(global<Function>());
    case Record::Variable: {
      auto &V = global<GlobalVariable>();
      return V.replaceInitializer(constant());
    }
    case Record::Alias: {
      auto &G = global<GlobalValue>();
      return G.getOperandUse(0).set(constant());
    }
    case Record::Attachments:
      return attachTo(global<GlobalObject>());
    case Record::Callee: {
      auto &F = global<Function>();
      auto Flags = DISubprogram::toSPFlags(In.number(), false, true);
      StringRef Name = In.text(), LinkageName = In.text();
      return F.setSubprogram(DISubprogram::get(Context, nullptr, Name, LinkageName, nullptr, 0, nullptr,
                                               0, nullptr, 0, 0, DINode::FlagZero, Flags, nullptr));
    }
    case Record::Named: {
      size_t Left = In.number();
      for (NamedMDNode *List = M.getOrInsertNamedMetadata(In.text()); Left; --Left)
        List->addOperand(metadata<MDNode>());
      return;
    }
    case Record::Assembly:
      M.setSourceFileName(In.text());
      return M.setModuleInlineAsm(In.text());
    case Record::Alignment: {
      auto &V = global<GlobalVariable>();
      return V.setAlignment(std::max(*decodeMaybeAlign(In.number()), V.getPointerAlignment(M.getDataLayout())));
    }
    case Record::Remark:
      return remark();
    }
  }

  void remark() {
    auto Kind = In.number<DiagnosticKind>();
    bool IsVerbose = In.number();
    size_t File = In.number();
    DiagnosticLocation Place;
    Place.File = cast_or_null<DIFile>(Nodes[File]);
    Place.Line = line(Origins[File].Lines);
    Place.Column = In.number();
    std::string Pass = In.text().str();
    StringRef Name = In.text();
    const Function *F = M.getFunction(In.text());
    RepeatedRemark Repeated(Kind, Kind == DK_OptimizationFailure ? DS_Warning : DS_Remark,
                            Pass.c_str(), Name, *F, Place);
    Repeated.insert(In.text());
    Repeated.IsVerbose = IsVerbose;
    Context.diagnose(Repeated);
  }

  void function(Function &F) {
    Values.assign(In.number(), nullptr);
    Current = 0;
    for (Argument &A : F.args())
      Values[Current++] = &A;
    Blocks.assign(make_pointer_range(F).begin(), make_pointer_range(F).end());
    F.setAttributes(Lists[In.number()]);
    F.setPersonalityFn(constant());
    F.setPrefixData(constant());
    F.setPrologueData(constant());
    attachTo(F);
    for (BasicBlock *Block : Blocks) {
      Instruction *I;
      do {
        I = instruction();
        I->insertInto(Block, Block->end());
        I->setDebugLoc(metadata<DILocation>());
        attached([&](unsigned Kind, MDNode *N) { I->setMetadata(Kind, N); });
        debugRecords(*I);
        if (Value *Placeholder = std::exchange(Values[Current++], I)) {
          Placeholder->replaceAllUsesWith(I);
          Placeholder->deleteValue();
        }
      } while (!I->isTerminator());
    }
  }

  Instruction *instruction() {
    unsigned Opcode = In.number();
    Type *T = type();
    unsigned Flags = In.number(), Settings = In.number();
    SmallVector<Value *, 8> Operands(In.number());
    for (Value *&Each : Operands)
      Each = operand();
    Instruction *I = create(Opcode, T, Operands, Settings);
    // These hold the alignment, the ordering, the predicate, the calling convention and the like.
    I->SubclassOptionalData = Flags;
    I->Value::setValueSubclassData(Settings);
    if (getAtomicSyncScopeID(I))
      setAtomicSyncScopeID(I, Context.getOrInsertSyncScopeID(In.text()));
    return I;
  }

  Instruction *create(unsigned Opcode, Type *T, ArrayRef<Value *> Ops, unsigned Settings) {
    auto Block = [&](size_t I) { return cast<BasicBlock>(Ops[I]); };
    constexpr auto Ordering = AtomicOrdering::SequentiallyConsistent;
    if (Instruction::isBinaryOp(Opcode))
      return BinaryOperator::Create(Instruction::BinaryOps(Opcode), Ops[0], Ops[1]);
    if (Instruction::isCast(Opcode))
      return CastInst::Create(Instruction::CastOps(Opcode), Ops[0], T);
    switch (Opcode) {
    case Instruction::Load:
      return new LoadInst(T, Ops[0], "", false, Align());
    case Instruction::Store:
      return new StoreInst(Ops[0], Ops[1], false, Align());
    case Instruction::GetElementPtr:
      return GetElementPtrInst::Create(type(), Ops[0], Ops.drop_front());
    case Instruction::Alloca:
      return new AllocaInst(type(), T->getPointerAddressSpace(), Ops[0], Align());
    case Instruction::ICmp:
      return new ICmpInst(CmpInst::ICMP_EQ, Ops[0], Ops[1]);
    case Instruction::FCmp:
      return new FCmpInst(CmpInst::FCMP_OEQ, Ops[0], Ops[1]);
    case Instruction::Call:
    case Instruction::Invoke:
    case Instruction::CallBr:
      return call(Opcode, Ops);
    case Instruction::Br:
      return Ops.size() == 1 ? BranchInst::Create(Block(0)) : BranchInst::Create(Block(2), Block(1), Ops[0]);
    case Instruction::PHI: {
      PHINode *Phi = PHINode::Create(T, Ops.size());
      for (Value *Each : Ops)
        Phi->addIncoming(Each, Blocks[In.number()]);
      return Phi;
    }
    case Instruction::Switch: {
      SwitchInst *Switch = SwitchInst::Create(Ops[0], Block(1), Ops.size() / 2 - 1);
      for (size_t I = 2; I < Ops.size(); I += 2)
        Switch->addCase(cast<ConstantInt>(Ops[I]), Block(I + 1));
      return Switch;
    }
    case Instruction::IndirectBr: {
      IndirectBrInst *Jump = IndirectBrInst::Create(Ops[0], Ops.size() - 1);
      for (size_t I = 1; I < Ops.size(); ++I)
        Jump->addDestination(Block(I));
      return Jump;
    }
    case Instruction::LandingPad: {
      LandingPadInst *Pad = LandingPadInst::Create(T, Ops.size());
      for (Value *Clause : Ops)
        Pad->addClause(cast<Constant>(Clause));
      return Pad;
    }
    case Instruction::CatchSwitch: {
      bool Unwinds = Settings & 1;
      auto *Switch = CatchSwitchInst::Create(Ops[0], Unwinds ? Block(1) : nullptr, Ops.size());
      for (size_t I = 1 + Unwinds; I < Ops.size(); ++I)
        Switch->addHandler(Block(I));
      return Switch;
    }
    case Instruction::Ret:
      return ReturnInst::Create(Context, Ops.empty() ? nullptr : Ops[0]);
    case Instruction::Resume:
      return ResumeInst::Create(Ops[0]);
    case Instruction::CleanupRet:
      return CleanupReturnInst::Create(Ops[0], Ops.size() > 1 ? Block(1) : nullptr);
    case Instruction::CatchRet:
      return CatchReturnInst::Create(Ops[0], Block(1));
    case Instruction::CleanupPad:
      return CleanupPadInst::Create(Ops.back(), Ops.drop_back());
    case Instruction::CatchPad:
      return CatchPadInst::Create(Ops.back(), Ops.drop_back());
    case Instruction::FNeg:
      return UnaryOperator::CreateFNeg(Ops[0]);
    case Instruction::Freeze:
      return new FreezeInst(Ops[0]);
    case Instruction::Select:
      return SelectInst::Create(Ops[0], Ops[1], Ops[2]);
    case Instruction::VAArg:
      return new VAArgInst(Ops[0], T);
    case Instruction::Fence:
      return new FenceInst(Context, Ordering);
    case Instruction::AtomicCmpXchg:
      return new AtomicCmpXchgInst(Ops[0], Ops[1], Ops[2], Align(), Ordering, Ordering, SyncScope::System);
    case Instruction::AtomicRMW:
      return new AtomicRMWInst(AtomicRMWInst::Xchg, Ops[0], Ops[1], Align(), Ordering, SyncScope::System);
    case Instruction::ExtractElement:
      return ExtractElementInst::Create(Ops[0], Ops[1]);
    case Instruction::InsertElement:
      return InsertElementInst::Create(Ops[0], Ops[1], Ops[2]);
    case Instruction::ShuffleVector:
      return new ShuffleVectorInst(Ops[0], Ops[1], In.list<int>());
    case Instruction::ExtractValue:
      return ExtractValueInst::Create(Ops[0], In.list<unsigned>());
    case Instruction::InsertValue:
      return InsertValueInst::Create(Ops[0], Ops[1], In.list<unsigned>());
    case Instruction::Unreachable:
      return new UnreachableInst(Context);
    }
    report_fatal_error("an isolated function holds an instruction of an unknown kind");
  }

  CallBase *call(unsigned Opcode, ArrayRef<Value *> Ops) {
    SmallVector<BasicBlock *, 2> Successors;
    for (Value *Each : Ops.take_back(In.number()))
      Successors.push_back(cast<BasicBlock>(Each));
    ArrayRef<Value *> Arguments = Ops.drop_front().drop_back(Successors.size());
    auto *Signature = cast<FunctionType>(type());
    AttributeList Attributes = Lists[In.number()];
    SmallVector<OperandBundleDef, 1> Bundles;
    for (size_t Left = In.number(); Left; --Left) {
      StringRef Tag = In.text();
      std::vector<Value *> Inputs(In.number());
      for (Value *&Each : Inputs)
        Each = operand();
      Bundles.emplace_back(Tag.str(), std::move(Inputs));
    }
    CallBase *Call;
    if (Opcode == Instruction::Call)
      Call = CallInst::Create(Signature, Ops[0], Arguments, Bundles);
    else if (Opcode == Instruction::Invoke)
      Call = InvokeInst::Create(Signature, Ops[0], Successors[0], Successors[1], Arguments, Bundles);
    else
      Call = CallBrInst::Create(Signature, Ops[0], Successors[0], ArrayRef(Successors).drop_front(),
                                Arguments, Bundles);
    Call->setAttributes(Attributes);
    return Call;
  }

  void debugRecords(Instruction &I) {
    while (unsigned Kind = In.number()) {
      auto *Place = metadata<DILocation>();
      DbgRecord *Made;
      if (Kind == 1) {
        Made = new DbgLabelRecord(metadata<DILabel>(), DebugLoc(Place));
      } else {
        auto Sort = DbgVariableRecord::LocationType(Kind - 2);
        auto *Variable = metadata<DILocalVariable>();
        auto *Expression = metadata<DIExpression>();
        Metadata *Location = metadataOperand();
        if (Sort == DbgVariableRecord::LocationType::Assign) {
          auto *Id = metadata<DIAssignID>();
          auto *OfAddress = metadata<DIExpression>();
          Made = new DbgVariableRecord(Location, Variable, Expression, Id, metadataOperand(), OfAddress, Place);
        } else {
          Made = new DbgVariableRecord(Location, Variable, Expression, Place, Sort);
        }
      }
      I.getParent()->insertDbgRecordBefore(Made, I.getIterator());
    }
  }

  Value *operand() {
    uint64_t Tagged = In.number(), Number = Tagged >> 2;
    switch (Operand(Tagged & 3)) {
    case Operand::Earlier:
      return Values[Current - Number];
    case Operand::Constant:
      return Constants[Number];
    case Operand::Block:
      return Blocks[Number];
    case Operand::Other:
      break;
    }
    if (OtherOperand(Number) == OtherOperand::Metadata)
      return MetadataAsValue::get(Context, metadataOperand());
    Value *&Later = Values[In.number()];
    Type *T = type();
    return Later ? Later : Later = new Argument(T);
  }

  Metadata *metadataOperand() {
    auto Kind = In.number<MetadataOperand>();
    if (Kind == MetadataOperand::Shared)
      return metadata();
    if (Kind == MetadataOperand::Local)
      return ValueAsMetadata::get(operand());
    SmallVector<ValueAsMetadata *, 4> Arguments(In.number());
    for (ValueAsMetadata *&Each : Arguments)
      Each = ValueAsMetadata::get(operand());
    return DIArgList::get(Context, Arguments);
  }

  Destination &To;
  Module &M;
  LLVMContext &Context;
  Input In;
  SmallVector<GlobalValue *, 16> Globals;
  SmallVector<Type *, 32> Types = {nullptr};
  SmallVector<AttributeSet, 16> Sets = {AttributeSet()};
  SmallVector<AttributeList, 16> Lists = {AttributeList()};
  SmallVector<Value *, 32> Constants = {nullptr};
  SmallVector<Metadata *, 32> Nodes = {nullptr};
  SmallVector<Origin, 32> Origins = {Origin{nullptr, false}};
  std::vector<Value *> Values;
  std::vector<BasicBlock *> Blocks;
  size_t Current = 0;
};

} // namespace

void read(Destination &To, StringRef Piece) { Reader(To, Piece).run(); }

} // namespace passdag::isolate
