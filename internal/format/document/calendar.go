package document

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	ics "github.com/arran4/golang-ical"

	"chela/internal/format/text"
)

// readCalendar gives each event and task of an ICS file. Times stay in the zone that the file names.
func readCalendar(ctx context.Context, file io.Reader, label text.Label, out *Pager) error {
	decoder := text.Decoder{Label: label}
	data, err := readUpTo(decoder.Reader(file), maxPartInMemory)
	if err != nil {
		return err
	}
	lines := ics.NewCalendarStream(WithContext(ctx, bytes.NewReader(data)))
	// open are the components that the line is in, such as VCALENDAR and VEVENT.
	var open []string
	var entry []*ics.BaseProperty
	for room := true; room; {
		line, _, err := lines.ReadLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if line == nil {
			break
		}
		written := decoder.Readable(string(*line))
		p, err := ics.ParseProperty(ics.ContentLine(written))
		if p == nil || err != nil {
			// Such as a description whose writer did not escape its line breaks.
			p = &ics.BaseProperty{IANAToken: "COMMENT", Value: written}
		}
		p.IANAToken = strings.ToUpper(p.IANAToken)
		switch {
		case p.IANAToken == "BEGIN":
			open = append(open, strings.ToUpper(strings.TrimSpace(p.Value)))
		case p.IANAToken == "END" && len(open) > 0:
			if len(open) == 2 && open[1] != "VTIMEZONE" {
				room = out.Lines(calendarEntry(open[1], entry))
			}
			open = open[:len(open)-1]
			if len(open) < 2 {
				entry = nil
			}
		case len(open) == 1 && (p.IANAToken == "X-WR-CALNAME" || p.IANAToken == "X-WR-TIMEZONE" || p.IANAToken == "METHOD"):
			room = out.Lines(calendarField(p) + "\n")
		case len(open) == 2, p.IANAToken == "TRIGGER":
			entry = append(entry, p)
		}
		if len(entry)+len(open) > maxTreeNodes/10 {
			return errTooComplex
		}
	}
	if len(open) > 0 && out.next == 0 {
		out.Lines("[The file breaks off here.]")
	}
	if decoder.Guessed {
		out.text.WriteString(text.AssumedNote)
	}
	return nil
}

func calendarEntry(kind string, properties []*ics.BaseProperty) string {
	title := "(no title)"
	var fields strings.Builder
	for _, p := range properties {
		field := calendarField(p)
		isStart := func(other *ics.BaseProperty) bool { return other.IANAToken == "DTSTART" && other.Value == p.Value }
		switch {
		case p.IANAToken == "SUMMARY":
			title = oneLine(p.Value)
		case p.IANAToken == "DTEND" && !strings.Contains(p.Value, "T") && slices.ContainsFunc(properties, isStart):
			// Some programs end a one-day event on the day that it starts, not on the next.
		case field != "":
			fields.WriteString(field + "\n")
		}
	}
	if kind == "VTODO" {
		title = "Task: " + title
	}
	return "## " + title + "\n" + fields.String()
}

// calendarField is "" for what only programs need.
func calendarField(p *ics.BaseProperty) string {
	value := strings.TrimSpace(p.Value)
	if value == "" {
		return ""
	}
	switch p.IANAToken {
	case "DTSTART":
		return "Start: " + calendarTimes(p)
	case "DTEND":
		// A whole day's end is written as the day after.
		if day, err := time.Parse("20060102", value); err == nil {
			return "Last day: " + day.AddDate(0, 0, -1).Format("Mon 2006-01-02")
		}
		return "End: " + calendarTimes(p)
	case "DUE", "COMPLETED":
		return capitalised(p.IANAToken) + ": " + calendarTimes(p)
	case "RRULE":
		return "Repeats: " + value
	case "RDATE":
		return "Also on: " + calendarTimes(p)
	case "EXDATE":
		return "Not on: " + calendarTimes(p)
	case "RECURRENCE-ID":
		return "Replaces the one on: " + calendarTimes(p)
	case "TRIGGER":
		return "Reminder: " + value
	case "X-WR-CALNAME":
		return "# " + value
	case "X-WR-TIMEZONE":
		return "Time zone: " + value
	case "ORGANIZER", "ATTENDEE":
		address := strings.TrimPrefix(strings.TrimPrefix(value, "mailto:"), "MAILTO:")
		return oneLine(capitalised(p.IANAToken) + ": " + parameter(p, "CN") + " <" + address + "> " + strings.ToLower(parameter(p, "PARTSTAT")))
	case "DURATION", "LOCATION", "DESCRIPTION", "COMMENT", "STATUS", "URL", "CATEGORIES", "CONTACT", "METHOD", "FREEBUSY":
		return capitalised(p.IANAToken) + ": " + value
	}
	return ""
}

func capitalised(name string) string { return name[:1] + strings.ToLower(name[1:]) }

func parameter(p *ics.BaseProperty, name string) string {
	for key, values := range p.ICalParameters {
		if strings.EqualFold(key, name) {
			return strings.Join(values, ",")
		}
	}
	return ""
}

func calendarTimes(p *ics.BaseProperty) string {
	var times []string
	for value := range strings.SplitSeq(strings.TrimSpace(p.Value), ",") {
		local, inUTC := strings.CutSuffix(value, "Z")
		zone := cmp.Or(parameter(p, "TZID"), "local time")
		if inUTC {
			zone = "UTC"
		}
		if t, err := time.Parse("20060102T150405", local); err == nil {
			value = t.Format("Mon 2006-01-02 15:04") + " (" + zone + ")"
		} else if day, err := time.Parse("20060102", local); err == nil {
			value = day.Format("Mon 2006-01-02") + " (all day)"
		}
		times = append(times, value)
	}
	return strings.Join(times, ", ")
}
