package conf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"
)

// SiteFiles are read in this order, and a later one wins.
var SiteFiles = []string{"core-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml"}

type siteFile struct {
	XMLName    xml.Name   `xml:"configuration"`
	Properties []property `xml:"property"`
	Includes   []struct{} `xml:"include"`
}

// property may give its name and value as elements or as attributes.
type property struct {
	Name           string  `xml:"name"`
	Value          *string `xml:"value"`
	NameAttribute  string  `xml:"name,attr,omitempty"`
	ValueAttribute *string `xml:"value,attr"`
}

// LoadDir reads the *-site.xml files of a Hadoop configuration directory.
func LoadDir(dir string) (Settings, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, err
	}
	s := Settings{}
	for _, name := range SiteFiles {
		if err := s.LoadFile(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return s, s.expand()
}

// LoadFile adds the settings in one XML file.
func (s Settings) LoadFile(path string) error {
	text, err := ReadText(path)
	if err != nil {
		return err
	}
	if err := s.decode(text); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (s Settings) decode(text []byte) error {
	var file siteFile
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	if err := decoder.Decode(&file); err != nil {
		return fmt.Errorf("%w; it must be a <configuration> of <property> elements, saved as UTF-8", err)
	}
	if len(file.Includes) > 0 {
		return errors.New("xi:include is not supported: copy the included properties into the file")
	}
	for _, p := range file.Properties {
		if p.Name == "" {
			p.Name, p.Value = p.NameAttribute, p.ValueAttribute
		}
		if strings.TrimSpace(p.Name) != "" && p.Value != nil && *p.Value != "" {
			if strings.ContainsRune(*p.Value, utf8.RuneError) {
				return fmt.Errorf("the value of %s is not UTF-8: save the file as UTF-8", p.Name)
			}
			s.Set(p.Name, *p.Value)
		}
	}
	return nil
}

// XML returns the settings as a *-site.xml file.
func (s Settings) XML() []byte {
	var file siteFile
	for _, name := range slices.Sorted(maps.Keys(s)) {
		file.Properties = append(file.Properties, property{Name: name, Value: new(s[name])})
	}
	text, _ := xml.MarshalIndent(file, "", "  ") // strings always encode
	return slices.Concat([]byte(xml.Header), text, []byte("\n"))
}
