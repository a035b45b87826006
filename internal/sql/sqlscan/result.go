package sqlscan

// Flags says what a text may do.
type Flags uint32

// The flags. Each means "may": the statement can still fail or be rolled back.
const (
	Copy             Flags = 1 << iota // Copy marks COPY ... FROM STDIN.
	Begins                             // Begins marks BEGIN and START TRANSACTION.
	Sets                               // Sets marks a change to a setting or the role for the session.
	SetsUnknown                        // SetsUnknown means that Result.Settings does not name every change.
	SetsListed                         // SetsListed means that it also lacks built-in settings, which pg_settings lists.
	AltersParsing                      // AltersParsing marks a change, even a local one, to a setting that parsing depends on.
	Locks                              // Locks marks taking or releasing a session advisory lock.
	Temporary                          // Temporary marks a new temporary object, or a mention of pg_temp.
	HoldsCursor                        // HoldsCursor marks WITH HOLD.
	Listens                            // Listens marks LISTEN and UNLISTEN.
	Notifies                           // Notifies marks NOTIFY and pg_notify.
	Prepares                           // Prepares marks PREPARE name and DEALLOCATE.
	Creates                            // Creates marks CREATE and SELECT INTO, which are temporary if search_path starts with pg_temp.
	Loads                              // Loads marks LOAD.
	ReadsSequence                      // ReadsSequence marks lastval and currval.
	AdvancesSequence                   // AdvancesSequence marks nextval, setval, INSERT, MERGE, COPY FROM, CALL, DO and EXECUTE.
	Returning                          // Returning marks RETURNING.
	ListsStatements                    // ListsStatements marks pg_prepared_statements.
	ListsChannels                      // ListsChannels marks pg_listening_channels.
	Runs                               // Runs marks CALL and DO, which may commit inside.
	Overflow                           // Overflow means that Result.Ops is incomplete.
	Pins                               // Pins marks what is meant to outlast the transaction: a session lock, a temporary object, WITH HOLD and LOAD.

	// Only a scan with a Catalog raises the rest.

	CallsUnknown   // CallsUnknown marks a call of a name that the catalog lacks.
	Defines        // Defines marks DDL after which the catalog may be out of date.
	Hides          // Hides marks code that may set a custom setting whose name cannot be found.
	SetsPrivileged // SetsPrivileged marks code that sets what only a superuser may.
	KeepsState     // KeepsState marks a function that keeps state which no query shows.
	Dblink         // Dblink marks code that opens a dblink connection.
)

// Opaque is what code may do that cannot be read.
const Opaque = Sets | SetsListed | AltersParsing | Hides | Locks | Temporary | HoldsCursor | Listens | Notifies | Prepares | Runs |
	ReadsSequence | Defines | Dblink

// Result is what a scan found. It shares no memory with the text or the Scanner.
type Result struct {
	Flags Flags
	// Statements counts the non-empty top-level statements.
	Statements int
	// Settings names what is set or reset for the session, without duplicates.
	Settings []Setting
	// Mentions holds lower-case custom setting names that the text reads, or may compute. See Options.Mentions.
	Mentions []string
	// Ops is in the order of the text.
	Ops []Op
	// Reached has the code behind the names in the text. Flags and Settings include what that does.
	Reached []*Reach
	// Unknown has the names that have raised CallsUnknown.
	Unknown []string
}

// Setting is one session-level SET, RESET or set_config.
type Setting struct {
	// Name is the concatenation of its parts.
	Name []Part
	// LocalParam is n when the third argument of set_config is $n, else 0.
	LocalParam int
}

// Part is lower-case constant text or, when Param is not 0, the parameter $Param.
type Part struct {
	Text  string
	Param int
}

// Constant returns the setting's name, if it depends on no parameter.
func (s Setting) Constant() (string, bool) {
	name := ""
	for _, part := range s.Name {
		if part.Param != 0 {
			return "", false
		}
		name += part.Text
	}
	return name, true
}

// OpKind is the kind of an Op.
type OpKind uint8

// The kinds of Op.
const (
	OpPrepare OpKind = iota + 1
	OpExecute        // OpExecute also covers EXPLAIN EXECUTE and CREATE TABLE ... AS EXECUTE.
	OpDeallocate
	OpDeallocateAll
	OpDiscardAll
	OpDiscardSequences
	OpReset // OpReset also covers SET name TO DEFAULT and SET TIME ZONE LOCAL.
	OpResetAll
	OpListen
	OpUnlisten
	OpUnlistenAll
	OpNeedsDatabase // OpNeedsDatabase drops, copies, renames or moves a database, which may then have no other connection.
)

// Op is a statement that the pooler has to follow by name.
type Op struct {
	Kind OpKind
	// Name is the prepared statement, the channel, the database or the lower-case setting.
	Name string
	// Statement is the index among the non-empty top-level statements.
	Statement int
	// End is the offset just past the last token of that top-level statement.
	End int
	// Text is the source of a PREPARE statement. It is empty when that is longer than MaxText.
	Text string
	// Nested is set inside a DO block, where the statement may run any number of times, or never.
	Nested bool
	// Local is set for SET LOCAL name TO DEFAULT.
	Local bool
	// Body is the scan of what a PREPARE prepares. It is not merged into the outer Result.
	Body *Result
	// Args are the arguments of an EXECUTE.
	Args []Arg
}

// Arg is one argument of an EXECUTE.
type Arg struct {
	// Text is the value, with quoting and casts removed, if Constant.
	Text     string
	Constant bool
}

// MaxText is the longest PREPARE statement whose source is kept.
const MaxText = 1 << 20
