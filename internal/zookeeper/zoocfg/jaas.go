package zoocfg

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hyrax-data/hyrax/internal/conf"
)

const jaasKey = "java.security.auth.login.config"

// A JAAS file is made of sections: NAME { MODULE FLAG KEY=VALUE... ; ... };
var (
	jaasToken  = regexp.MustCompile(`(?s)//[^\r\n]*|/\*.*?\*/|"(?:[^"\\\r\n]|\\.)*"|'[^'\r\n]*'|[\pL\pN_$.*-]+|\S`)
	jaasEscape = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\n`, "\n", `\t`, "\t", `\r`, "\r")

	errNoSection  = errors.New("it has no section")
	errJAASSyntax = errors.New(`it must hold sections such as Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_NAME="PASSWORD"; };`)
)

// jaas gives use the options in a section of the JAAS file, if one is named. An optional section may be missing.
func (r *reader) jaas(section string, optional bool, use func(options map[string]string) error) {
	path := r.path(jaasKey)
	if path == "" {
		return
	}
	var options map[string]string
	text, err := conf.ReadText(path)
	if err == nil {
		options, err = parseJAAS(string(text), section)
	}
	if err == nil {
		err = use(options)
	}
	if err != nil && (!optional || !errors.Is(err, errNoSection)) {
		r.refuse(jaasKey, path, err.Error())
	}
}

// parseJAAS returns the options in one section. Its errors quote none.
func parseJAAS(text, section string) (map[string]string, error) {
	tokens := slices.DeleteFunc(jaasToken.FindAllString(text, -1), func(token string) bool {
		return strings.HasPrefix(token, "//") || strings.HasPrefix(token, "/*")
	})
	for len(tokens) > 0 {
		end := slices.Index(tokens, "}")
		if end < 2 || tokens[1] != "{" {
			return nil, errJAASSyntax
		}
		if unquote(tokens[0]) == section {
			return parseModules(tokens[2:end])
		}
		if tokens = tokens[end+1:]; len(tokens) > 0 && tokens[0] == ";" {
			tokens = tokens[1:]
		}
	}
	return nil, fmt.Errorf("%w %s. Add one, or leave the setting out", errNoSection, section)
}

func parseModules(tokens []string) (map[string]string, error) {
	options := map[string]string{}
	for len(tokens) > 0 {
		end := slices.Index(tokens, ";")
		if end < 2 || (end-2)%3 != 0 {
			return nil, errJAASSyntax
		}
		if strings.Contains(tokens[0], "Krb5") {
			return nil, errors.New("Kerberos is not supported. Use DigestLoginModule, or TLS") //nolint:staticcheck // a name
		}
		for option := range slices.Chunk(tokens[2:end], 3) {
			if option[1] != "=" {
				return nil, errJAASSyntax
			}
			options[unquote(option[0])] = unquote(option[2])
		}
		tokens = tokens[end+1:]
	}
	return options, nil
}

func checkPassword(user, password string) error {
	if password == "" || strings.Contains(password, "${") {
		return fmt.Errorf("the password of %.64q is empty or refers to a property. Write it out", user)
	}
	return nil
}

func usersIn(options map[string]string) (map[string]string, error) {
	passwords := map[string]string{}
	for key, password := range options {
		if user, isUser := strings.CutPrefix(key, "user_"); isUser {
			if err := checkPassword(user, password); err != nil {
				return nil, err
			}
			passwords[user] = password
		}
	}
	if len(passwords) == 0 {
		return nil, errors.New(`it names no user. Add user_NAME="PASSWORD", or leave the setting out`)
	}
	return passwords, nil
}

func unquote(token string) string {
	if len(token) < 2 || token[0] != '"' && token[0] != '\'' {
		return token
	}
	return jaasEscape.Replace(token[1 : len(token)-1])
}
