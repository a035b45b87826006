package sqlscan

import "bytes"

// symbol is the kind of a token or, for the words that matter, the word.
type symbol uint8

const (
	symNone symbol = iota
	symOther
	symOpen
	symClose
	symComma
	symSemicolon
	symDot
	symEquals
	symMinus
	symStar
	symConcat
	symCast
	symArrow // symArrow is => or :=.
	symNumber
	symParam
	symString
	symLongString // symLongString is a string whose text was cut short.
	symName       // symName and every symbol after it can be a name.

	kwAll
	kwAlter
	kwAnalyze
	kwAs
	kwAtomic
	kwAuthorization
	kwBegin
	kwBoolean
	kwBranch
	kwCall
	kwCast
	kwCharacteristics
	kwConstraints
	kwCopy
	kwCreate
	kwDatabase
	kwDeallocate
	kwDefault
	kwDeferrable
	kwDiscard
	kwDo
	kwEnd
	kwExecute
	kwExplain
	kwFor
	kwFrom
	kwHold
	kwInert
	kwInsert
	kwInto
	kwIsolation
	kwLanguage
	kwListen
	kwLoad
	kwLocal
	kwLoop
	kwModifier
	kwNames
	kwNotify
	kwOnly
	kwPrepare
	kwRaise
	kwReset
	kwReturning
	kwRole
	kwRoutine
	kwSchema
	kwSequences
	kwSession
	kwSet
	kwShow
	kwStart
	kwStdin
	kwTable
	kwTemp
	kwTime
	kwTo
	kwTransaction
	kwUescape
	kwUnlisten
	kwUpdate
	kwWith
	kwXML

	// These are identifiers, so they also match in double quotes.
	idCatalog
	idChannels
	idConcat
	idCurrentSetting
	idFormat
	idLastval
	idLock
	idName
	idNextval
	idNotify
	idSetConfig
	idSettings
	idStatements
	idTemp
	idType
	idUnlock
)

type keyword struct {
	text string
	sym  symbol
}

const tableSize = 1024

// keywords is an open-addressed table, never written after start-up. A map would need the word folded and hashed whole.
var keywords = buildTable(map[symbol][]string{
	kwAll: {"all"}, kwAnalyze: {"analyze", "analyse", "verbose"}, kwAs: {"as"}, kwAtomic: {"atomic"},
	kwAuthorization: {"authorization"}, kwBegin: {"begin"}, kwBoolean: {"true", "false"}, kwBranch: {"then", "else"},
	kwCall: {"call"}, kwCast: {"cast"}, kwCharacteristics: {"characteristics"}, kwConstraints: {"constraints"},
	kwCopy: {"copy"}, kwCreate: {"create"}, kwDeallocate: {"deallocate"}, kwDefault: {"default"},
	kwDeferrable: {"deferrable"}, kwDiscard: {"discard"}, kwDo: {"do"}, kwEnd: {"end"}, kwExecute: {"execute"},
	kwExplain: {"explain"}, kwFor: {"for", "in", "query"}, kwFrom: {"from"}, kwHold: {"hold"},
	kwInert: {"grant", "revoke", "comment", "drop"}, kwInsert: {"insert", "merge"}, kwInto: {"into"},
	kwIsolation: {"isolation"}, kwLanguage: {"language"}, kwListen: {"listen"}, kwLoad: {"load"}, kwLocal: {"local"},
	kwLoop: {"loop"}, kwModifier: {"or", "replace", "global", "unlogged"}, kwNames: {"names"}, kwNotify: {"notify"},
	kwOnly: {"only", "write"}, kwPrepare: {"prepare"}, kwRaise: {"raise"}, kwReset: {"reset"},
	kwReturning: {"returning"}, kwRole: {"role"}, kwRoutine: {"function", "procedure"}, kwSchema: {"schema"},
	kwSequences: {"sequences"}, kwSession: {"session"}, kwSet: {"set"}, kwShow: {"show"}, kwStart: {"start"},
	kwStdin: {"stdin", "stdout"}, kwTable: {"table"}, kwTemp: {"temp", "temporary"}, kwTime: {"time"}, kwTo: {"to"},
	kwTransaction: {"transaction"}, kwUescape: {"uescape"}, kwUnlisten: {"unlisten"}, kwUpdate: {"update"},
	kwWith: {"with"}, kwAlter: {"alter"}, kwDatabase: {"database"}, kwXML: {"xml"},

	idCatalog: {"pg_catalog"}, idChannels: {"pg_listening_channels"}, idConcat: {"concat"},
	idCurrentSetting: {"current_setting"}, idFormat: {"format"}, idLastval: {"lastval", "currval"}, idName: {"name"},
	idNextval: {"nextval", "setval"}, idNotify: {"pg_notify"}, idSetConfig: {"set_config"}, idSettings: {"pg_settings"},
	idStatements: {"pg_prepared_statements", "pg_prepared_statement"}, idTemp: {"pg_temp"},
	idType:   {"text", "varchar", "character", "varying", "bool", "boolean", "int", "integer", "bigint", "int4", "int8"},
	idLock:   {"pg_advisory_lock", "pg_advisory_lock_shared", "pg_try_advisory_lock", "pg_try_advisory_lock_shared"},
	idUnlock: {"pg_advisory_unlock", "pg_advisory_unlock_shared", "pg_advisory_unlock_all"},
})

func buildTable(words map[symbol][]string) *[tableSize]keyword {
	table := new([tableSize]keyword)
	for sym, texts := range words {
		for _, text := range texts {
			i := slot([]byte(text))
			for table[i].sym != symNone {
				i = (i + 1) % tableSize
			}
			table[i] = keyword{text, sym}
		}
	}
	return table
}

func slot(word []byte) uint {
	n := len(word)
	return (uint(word[0]|0x20)*37 + uint(word[n/2]|0x20)*211 + uint(word[n-1]|0x20)*11 + uint(n)*101) % tableSize
}

// lookup returns the symbol of an unquoted word, which is not empty.
func lookup(word []byte) symbol {
	for i := slot(word); keywords[i].sym != symNone; i = (i + 1) % tableSize {
		if equalFold(word, keywords[i].text) {
			return keywords[i].sym
		}
	}
	const numberedTemp = "pg_temp_"
	if len(word) > len(numberedTemp) && word[2] == '_' && equalFold(word[:len(numberedTemp)], numberedTemp) {
		return idTemp
	}
	return symName
}

// lookupQuoted returns the symbol of a name in double quotes, which is never a keyword and keeps its case.
func lookupQuoted(name []byte) symbol {
	if len(name) == 0 {
		return symName
	}
	if sym := lookup(name); sym >= idCatalog && !bytes.ContainsFunc(name, func(r rune) bool { return r >= 'A' && r <= 'Z' }) {
		return sym
	}
	return symName
}

// equalFold reports whether word folds to want.
func equalFold(word []byte, want string) bool {
	if len(word) != len(want) {
		return false
	}
	for i, c := range word {
		if lower(c) != want[i] {
			return false
		}
	}
	return true
}

func lower(c byte) byte {
	if c-'A' < 26 {
		return c | 0x20
	}
	return c
}
