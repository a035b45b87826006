package main

import (
	"io"
	"maps"
	"slices"
	"strings"
	"text/template"

	"github.com/spf13/pflag"
)

// A word is a command or a flag that a shell can offer.
type word struct {
	Name, Short, Help string
	Value             string // Value names a flag's value. It is empty if the flag takes none.
}

func flagWords(flags *pflag.FlagSet) (words []word) {
	flags.VisitAll(func(flag *pflag.Flag) {
		value, help := pflag.UnquoteUsage(flag)
		if flag.NoOptDefVal != "" {
			value = ""
		}
		// The shells quote these characters differently, so they are replaced.
		help = strings.NewReplacer("'", "’", "[", "(", "]", ")").Replace(help)
		words = append(words, word{Name: flag.Name, Short: flag.Shorthand, Help: help, Value: value})
	})
	return words
}

// writeCompletion takes the flags from their declarations, so that a new one is offered too.
func writeCompletion(w io.Writer, shell string) error {
	scripts := completionScripts()
	script, err := template.New(shell).Parse(scripts[shell])
	if err != nil {
		return err
	}
	return script.Execute(w, map[string]any{
		"Commands": []word{
			{Name: checkCommand, Help: "validate a configuration"},
			{Name: convertCommand, Help: "print an .ini file as TOML"},
			{Name: planCommand, Help: "see whether a deployment fits its server"},
			{Name: completionCommand, Help: "print a completion script"},
		},
		"Flags":     flagWords(new(invocation).flags()),
		"PlanFlags": flagWords(new(planRequest).flags()),
		"Shells":    strings.Join(slices.Sorted(maps.Keys(scripts)), " "),
	})
}

func completionScripts() map[string]string {
	return map[string]string{"bash": bashCompletion, "fish": fishCompletion, "zsh": zshCompletion}
}

const bashCompletion = `# Load it with: source <(pooler completion bash)
_pooler() {
	local word=$2 previous=$3 offers= file
	COMPREPLY=()
	case $previous in
	{{- range .Flags}}{{if .Value}}
	--{{.Name}}{{with .Short}} | -{{.}}{{end}}) return ;;
	{{- end}}{{end}}
	completion) offers='{{.Shells}}' ;;
	esac
	if [[ ${COMP_WORDS[1]} == plan ]] && ((COMP_CWORD > 1)); then
		[[ $word != -* ]] || offers='{{range .PlanFlags}}--{{.Name}} {{end}}'
	elif [[ -z $offers && $word == -* ]]; then
		offers='{{range .Flags}}--{{.Name}} {{end}}'
	elif [[ -z $offers ]]; then
		((COMP_CWORD > 1)) || offers='{{range .Commands}}{{.Name}} {{end}}'
		while IFS= read -r file; do COMPREPLY+=("$file"); done < <(compgen -f -- "$word")
	fi
	COMPREPLY+=($(compgen -W "$offers" -- "$word"))
}
complete -o filenames -F _pooler pooler
`

const fishCompletion = `# Load it with: pooler completion fish | source
{{- range .Commands}}
complete -c pooler -n __fish_use_subcommand -a {{.Name}} -d '{{.Help}}'
{{- end}}
complete -c pooler -n '__fish_seen_subcommand_from completion' -f -a '{{.Shells}}'
{{- range .Flags}}
complete -c pooler -n 'not __fish_seen_subcommand_from plan' -l {{.Name}}{{with .Short}} -s {{.}}{{end}}{{if .Value}} -x{{end}} -d '{{.Help}}'
{{- end}}
{{- range .PlanFlags}}
complete -c pooler -n '__fish_seen_subcommand_from plan' -l {{.Name}}{{if .Value}} -x{{end}} -d '{{.Help}}'
{{- end}}
`

const zshCompletion = `#compdef pooler
# Load it, after compinit, with: source <(pooler completion zsh)
_pooler() {
	case $words[2] in
	completion) _arguments '1: :(completion)' '2:shell:({{.Shells}})' ;;
	plan) _arguments '1: :(plan)'{{range .PlanFlags}} '*--{{.Name}}[{{.Help}}]{{with .Value}}:{{.}}: {{end}}'{{end}} ;;
	*) _arguments -s{{range .Flags}} \
		{{if .Short}}{-{{.Short}},--{{.Name}}}{{else}}--{{.Name}}{{end}}'[{{.Help}}]{{with .Value}}:{{.}}: {{end}}'{{end}} \
		'1: : _alternative "commands:command:(({{range .Commands}}{{.Name}}\:\"{{.Help}}\" {{end}}))" files:file:_files' \
		'2:file:_files' ;;
	esac
}
if [[ $funcstack[1] == _pooler ]]; then _pooler "$@"; else compdef _pooler pooler; fi
`
