package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"pooler/internal/config"
	"pooler/internal/process/instance"
)

// check reads everything that a start would, and opens no socket, log or pidfile.
func check(source config.Source, stdout, stderr io.Writer) error {
	cfg, err := config.Load(source)
	if err != nil {
		return err
	}
	pooler, err := instance.New(cfg)
	if err != nil {
		return err
	}
	loaded := pooler.Config()
	for _, warning := range slices.Concat(cfg.Warnings(), loaded.Auth.Warnings(), loaded.CertificateWarnings(time.Now())) {
		if _, err := fmt.Fprintln(stderr, "pooler: warning:", warning); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintln(stdout, "the configuration is valid")
	return err
}

// convert reads the file alone: variables and flags will override the result as they did the original.
func convert(file string, stdout io.Writer) error {
	cfg, err := config.Load(config.Source{File: file})
	if err != nil {
		return err
	}
	_, err = io.WriteString(stdout, cfg.TOML())
	return err
}
