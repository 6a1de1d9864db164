package aws

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"credd/internal/tool/wiring"
)

// publicSettings are those that AWS's clients read and that hold no secret. Only
// they are copied, since a login tool may keep a password under any other name.
var publicSettings = strings.Fields(`
	account_id_endpoint_mode auth_scheme_preference aws_account_id ca_bundle data_path defaults_mode
	disable_host_prefix_injection disable_request_compression endpoint_discovery_enabled endpoint_url
	ignore_configured_endpoint_urls max_attempts parameter_validation region request_checksum_calculation
	request_min_compression_size_bytes response_checksum_validation retry_mode sdk_ua_app_id services
	sigv4a_signing_region_set sts_regional_endpoints tcp_keepalive use_dualstack_endpoint use_fips_endpoint

	credential_source duration_seconds external_id login_session mfa_serial role_arn role_session_name
	source_profile web_identity_token_file
	sso_account_id sso_region sso_registration_scopes sso_role_name sso_session sso_start_url

	ec2_metadata_service_endpoint ec2_metadata_service_endpoint_mode ec2_metadata_v1_disabled imds_use_ipv6
	metadata_service_num_attempts metadata_service_timeout
	csm_client_id csm_enabled csm_host csm_port proxy_ca_bundle proxy_client_cert proxy_use_forwarding_for_https

	cli_auto_prompt cli_binary_format cli_connect_timeout cli_error_format cli_follow_urlparam cli_help_output
	cli_history cli_pager cli_read_timeout cli_timestamp_format output

	s3_disable_express_session_auth s3_disable_multiregion_access_points s3_us_east_1_regional_endpoint s3_use_arn_region
	addressing_style direct_io disk_throughput io_chunksize max_bandwidth max_concurrent_requests max_queue_size
	multipart_chunksize multipart_threshold payload_signing_enabled preferred_transfer_client should_stream
	signature_version target_bandwidth us_east_1_regional_endpoint use_accelerate_endpoint use_arn_region
	enable_debugging instance_profile key_name key_pair_file log_uri service_role`)

// A copier makes the command's copy of the user's config file.
type copier struct {
	bin      string
	original ConfigFile
	notes    *wiring.Notes
}

// copy leaves in the original file each profile's keys, and each process, whose
// arguments may be secret. The credd in bin goes there when a client asks.
func (c copier) copy(all sections) (copied sections) {
	printKeys := program{c.bin, []string{"--" + StoredFlag, string(c.original)}}
	runProcess := program{c.bin, []string{"--" + StoredFlag, string(c.original), shellProbe}}
	var sources sections
	var unknown []string
	for _, users := range all {
		settings, lines := c.public(users.settings, users.header == "plugins")
		unknown = append(unknown, lines...)
		s, name := &section{users.header, settings}, users.profileName()
		copied = append(copied, s)
		switch {
		case name == "":
		case users.get(process) != "":
			s.set(process, runProcess.commandFor(name))
		case !users.hasKeys():
		case s.get(sourceProfile) == name:
			// A profile can be its own source only if the keys are written in it.
			source := &section{header: profileHeader(name + ".stored")}
			source.set(process, printKeys.commandFor(name))
			s.set(sourceProfile, source.profileName())
			sources = append(sources, source)
		case !s.takesRoleFromElsewhere():
			s.set(process, printKeys.commandFor(name))
		}
	}
	if len(unknown) > 0 { // by line, since a stray secret can pass for a name
		c.notes.Addf("if the command needs one, set it as a variable",
			"the command's AWS config leaves out settings that credd does not know, in case they hold a secret: %s:%s",
			c.original, strings.Join(unknown, ","))
	}
	return append(copied, sources...)
}

// takesRoleFromElsewhere reports whether the profile has a setting beside which the
// SDK for Go refuses a process.
func (s *section) takesRoleFromElsewhere() bool {
	return cmp.Or(s.get(sourceProfile), s.get("credential_source"), s.get("web_identity_token_file")) != ""
}

// public returns the settings that may be copied, without their comments, and the lines
// of those that the command loses. Plugins and the services of api_versions have any name.
func (c copier) public(settings []setting, anyName bool) (kept []setting, lost []string) {
	for _, s := range settings {
		if slices.Contains([]string{accessKey, secretKey, sessionToken, securityToken, process}, s.key) {
			continue // the command gets these from the original
		}
		nested, lostInside := c.public(s.nested(), s.key == "api_versions")
		isGroup := s.value == "" && len(nested) > 0 // such as s3, or a service in [services]
		if !anyName && !isGroup && !slices.Contains(publicSettings, s.key) {
			lost = append(lost, strconv.Itoa(s.line))
			continue
		}
		lost = append(lost, lostInside...)
		value, changed := withoutURLSecrets(s.value)
		if changed {
			c.notes.Addf("", "the command's AWS config leaves out the login or query of the %s at %s:%d",
				s.key, c.original, s.line)
		}
		copied := setting{key: s.key, value: value, line: s.line}
		for _, inner := range nested {
			copied.more = append(copied.more, continuation{text: inner.key + " = " + inner.value})
		}
		kept = append(kept, copied)
	}
	return kept, lost
}

// withoutURLSecrets takes the login and the query out of a URL. It makes one that it
// cannot take apart unusable, since with no endpoint a client would call AWS's own.
func withoutURLSecrets(value string) (_ string, changed bool) {
	if !strings.Contains(value, "://") || !strings.ContainsAny(value, "@?") {
		return value, false
	}
	const unusable = "left-out-by-credd"
	u, err := url.Parse(unquote(value))
	switch {
	case err != nil, strings.Contains(u.Path+u.RawQuery+u.Fragment+u.Opaque, "@"):
		return unusable, true
	case u.User == nil && u.RawQuery == "":
		return value, false
	}
	u.User, u.RawQuery = nil, ""
	return u.String(), true
}
