package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/troupe/troupe"
)

func serverCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "server [ZOO_CFG]",
		Short: "Run a server in the foreground",
		Long: "Runs a standalone server or a member of an ensemble, from ZooKeeper's zoo.cfg and myid.\n" +
			"With no file it is a standalone server on 127.0.0.1:2181 that keeps its data in ./data.",
		Args: cobra.MaximumNArgs(1),
		RunE: runServer,
	}
}

func runServer(cmd *cobra.Command, args []string) error {
	log, err := logger(cmd)
	if err != nil {
		return err
	}
	config := troupe.DefaultConfig()
	if len(args) == 1 {
		var warnings []string
		if config, warnings, err = troupe.LoadConfig(args[0], os.Getenv("SERVER_JVMFLAGS")+" "+os.Getenv("JVMFLAGS")); err != nil {
			return fmt.Errorf("%w: %w", errConfig, err)
		}
		for _, warning := range warnings {
			log.Warn().Msg(warning)
		}
	}
	tuneRuntime()
	server, err := troupe.Start(config, log)
	if err != nil {
		return err
	}
	if err := runUntilStopped(cmd.Context(), server); err != nil {
		return err
	}
	log.Info().Msg("stopped")
	return nil
}

// runUntilStopped closes the server when ctx ends or the server fails.
func runUntilStopped(ctx context.Context, server *troupe.Server) error {
	select {
	case <-ctx.Done():
	case <-server.Done():
	}
	return errors.Join(server.Err(), server.Close())
}
