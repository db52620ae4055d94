" What the text alone shows. The language server's semantic tokens colour the names.
if exists("b:current_syntax")
  finish
endif

syntax match cgOperator "[-+*/%@&|^~<>=!?]"
syntax match cgType "\<\u\k*"
syntax match cgFunction "\<[[:lower:]_]\k*\ze("
syntax match cgNumber "\<\d[0-9_]*\%(\.\.\@![0-9_]*\)\=\%([eE][-+]\=\d\+\)\=\w*"
syntax match cgMember "\.\@1<!\.\%(\K\k*\)" contains=cgFunction
syntax match cgAttribute "^\s*\zs\%(@\h\w*\%(([^)]*)\)\=\s*\)\+"
syntax match cgRole "\<\%(diff\|fixed\|aux\)\ze\s\+[[:lower:][:upper:]_`]"
syntax match cgKeyword "\<test\ze\s*[\"']"

syntax keyword cgInclude import
syntax keyword cgKeyword dim storage schema contract impl graph requires let var as
syntax keyword cgConditional if else
syntax keyword cgRepeat for in while break continue return
syntax keyword cgWordOperator and or not
syntax keyword cgBoolean true false
syntax keyword cgConstant none inf nan pi
syntax keyword cgSelf self
syntax keyword cgType bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64 c64 c128
syntax keyword cgType tensor num int float complex memref vector string opaque mlir

syntax match cgQuotedName "`[^`]*`"
syntax match cgEscape "\\\%(u{\x*}\|.\)" contained
syntax region cgString start=+"+ skip=+\\.+ end=+"+ end=+$+ contains=cgEscape
syntax region cgString start=+'+ skip=+\\.+ end=+'+ end=+$+ contains=cgEscape
syntax match cgBrace "{{\|}}" contained
syntax region cgHole matchgroup=cgEscape start="{{\@!" end=+\%(:[^][()}"]*\)\=}+ end="$" contained contains=TOP
syntax region cgString start=+\<f"+ skip=+\\.+ end=+"+ end=+$+ contains=cgEscape,cgBrace,cgHole
syntax match cgComment "#.*" contains=@Spell
syntax match cgDocComment "###\@!.*" contains=@Spell

highlight default link cgAttribute PreProc
highlight default link cgBoolean Boolean
highlight default link cgBrace SpecialChar
highlight default link cgComment Comment
highlight default link cgConditional Conditional
highlight default link cgConstant Constant
highlight default link cgDocComment SpecialComment
highlight default link cgEscape SpecialChar
highlight default link cgFunction Function
highlight default link cgInclude Include
highlight default link cgKeyword Keyword
highlight default link cgNumber Number
highlight default link cgOperator Operator
highlight default link cgRepeat Repeat
highlight default link cgRole StorageClass
highlight default link cgSelf Special
highlight default link cgString String
highlight default link cgType Type
highlight default link cgWordOperator Keyword

let b:current_syntax = "cg"
